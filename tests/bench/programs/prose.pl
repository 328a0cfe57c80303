# Prints so many bytes of made-up words, some far commoner than others, for compressors to work on.
use strict;
use warnings;

srand 1;
my @words = map { join '', map { chr(97 + rand 26) } 0 .. 1 + rand 8 } 1 .. 20000;
for (my $left = shift; $left > 0;) {
    my $line = join(' ', @words[map { @words * rand() ** 4 } 1 .. 12]) . "\n";
    print $line;
    $left -= length $line;
}
