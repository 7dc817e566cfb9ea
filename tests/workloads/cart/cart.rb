# Splits its time 75:25 under route, checkout and totals. Usage: cart.rb MODE SECONDS
module Pricing
  def prices(sum, i = 0)
    sum = (sum * 31 + i) % 65521 while (i += 1) < 7500
    sum
  end
end

module App
  class Cart
    include Pricing

    def taxes(sum, i = 0)
      sum = (sum * 31 + i) % 65521 while (i += 1) < 2500
      sum
    end

    def totals
      sum = prices(1) # the heavy call
      taxes(sum)
    end

    def self.checkout
      new.totals
    end
  end
end

def route
  App::Cart.checkout
end

def now
  Process.clock_gettime(Process::CLOCK_MONOTONIC)
end

def split(seconds)
  finish = now + seconds
  route while now < finish
end

def through_c(seconds)
  [seconds].sort_by { |each| split(each) }
end

def descend(seconds, depth = 200)
  GC.disable # A collection would crash on the frame that a test spoils.
  depth > 1 ? descend(seconds, depth - 1) : split(seconds)
end

def thread(seconds)
  Thread.new { split(seconds) }.join
end

def coroutine(seconds)
  Fiber.new { split(seconds) }.resume
end

# Each class and its method are freed, and later ones take their place.
def churn(seconds)
  finish = now + seconds
  number = 1000
  while now < finish
    %w[prices taxes].each do |callee|
      name = "calls_#{callee[0]}_#{number += 1}"
      source = "def #{name}(n = 0) = (App::Cart.new.#{callee}(1) while (n += 1) < 200)"
      Class.new { class_eval(source) }.new.send(name)
    end
    GC.start if number % 8 == 0
  end
end

def collect(seconds)
  kept = Array.new(300_000) { |each| each.to_s }
  finish = now + seconds
  GC.start while now < finish
  kept
end

def asleep(seconds)
  sleep(seconds)
end

send(ARGV[0], ARGV[1].to_f)
