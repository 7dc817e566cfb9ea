# Splits its time 75:25 under route, checkout and totals. Usage: cart.pl MODE SECONDS
use strict;
use warnings;
use List::Util qw(first);
use Time::HiRes qw(time);

package App::Cart;

sub prices { my $sum = shift; $sum = ($sum * 31 + $_) % 65521 for 1 .. 7500; return $sum }
sub taxes { my $sum = shift; $sum = ($sum * 31 + $_) % 65521 for 1 .. 2500; return $sum }

sub totals {
    my $sum = prices(1);    # the heavy call
    return taxes($sum);
}

sub checkout { return eval { totals() } }

package main;

sub route { return App::Cart::checkout() }

sub divide { my $end = time + shift; route() while time < $end; return 1 }

sub through_c { return first { divide($_) } shift }

sub descend {
    no warnings "recursion";
    my ($seconds, $depth) = (@_, 200);
    return $depth > 1 ? descend($seconds, $depth - 1) : divide($seconds);
}

sub thread { require threads; return threads->create(\&divide, shift)->join }

sub sorting { my $seconds = shift; my @sorted = sort { divide($seconds) } 1, 2; return }

# Each sub and its name are freed once it has run, and the next takes their place.
sub churn {
    my $end = time + shift;
    for (my $number = 1000; time < $end; $number++) {
        for my $callee (qw(prices taxes)) {
            my $name = "calls_" . substr($callee, 0, 1) . "_$number";
            eval "sub $name { App::Cart::$callee(1) for 1 .. 10 } $name()";
            delete $main::{$name};
        }
    }
    return;
}

sub asleep { return sleep shift }

my $mode = shift;
main->can($mode eq "split" ? "divide" : $mode)->(shift);
