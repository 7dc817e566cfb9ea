# Does what each type of capture sees: first until a file exists, and then for a set number of
# rounds in another sub. Prints how often it called getppid. Usage: everything.pl FILE
use strict;
use warnings;

my ($calls, @kept) = 0;
open my $null, ">", "/dev/null" or die;

sub round {
    my $sum = 0;
    $sum += $_ for 1 .. 100_000;
    $calls += !!getppid for 1 .. 200;
    syswrite $null, "x";
    select undef, undef, undef, 0.003;
    waitpid fork || exec("true"), 0;
    $kept[$calls / 200 % 40] = "x" x shift;
}

sub before { round(1) until -e $ARGV[0]; return }
sub after { round(2 << 20) for 1 .. 40; return }

before();
after();
syswrite STDOUT, "$calls\n";
kill KILL => $$;    # Its memory stays in use to the end.
