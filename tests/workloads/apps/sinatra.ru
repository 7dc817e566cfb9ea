# A page of a shop, for Puma.
require "cgi"
require "json"
require "sinatra/base"

class Shop < Sinatra::Base
  set :environment, :production
  template(:page) { "<% items.each do |item| %><li><%= CGI.escapeHTML(item.to_json) %><% end %>" }

  get "/" do
    items = Array.new(30) { |number| { name: "item #{number}".capitalize, price: number * 1.5 } }
    erb :page, locals: { items: items }
  end
end

run Shop
