# A page of a shop. With SAMPLES in its environment, it logs there the sub that a timer interrupts.
use Mojolicious::Lite -signatures;
use Time::HiRes qw(setitimer ITIMER_PROF);

if ($ENV{SAMPLES}) {
    open my $log, ">>", $ENV{SAMPLES} or die;
    $log->autoflush;
    $SIG{PROF} = sub {
        my $depth = 1;
        $depth++ while ((caller $depth)[3] // "") eq "(eval)";
        print $log ((caller $depth)[3] // "{main}", " 1\n");
    };
    setitimer(ITIMER_PROF, 0.002, 0.002);
}

get "/" => sub ($c) {
    $c->render(template => "page", items => [map { {name => "item $_", price => $_ * 1.5} } 1 .. 30]);
};
app->start;

__DATA__
@@ page.html.ep
% for my $item (@$items) {
<li><%= ucfirst $item->{name} %>: <%= sprintf "%.2f", $item->{price} %>
% }
