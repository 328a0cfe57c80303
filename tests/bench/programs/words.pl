# Splits, counts and sorts made-up text: hashes, arrays and strings that grow.
use strict;
use warnings;

my $total = 0;
for my $round (1 .. 12) {
    my %places;
    for my $line (1 .. 6000) {
        my $text = join ' ', map { 'w' . ($line * $_ * $round) % 20011 } 1 .. 8;
        push @{ $places{$_} }, "$line:$round" for split / /, $text;
    }
    $total += length join ',', map { "@{ $places{$_} }" } sort keys %places;
}
print "$total\n";
