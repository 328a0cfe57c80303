# Writes a history of 1,500 commits over 20 files, as input for `git fast-import`.
use strict;
use warnings;

my @files = map { my $file = $_; [map { "line $_ of file $file\n" } 1 .. 400] } 0 .. 19;
for my $commit (1 .. 1500) {
    my $file = $commit % 20;
    $files[$file][($commit * 37 + $_ * 53) % 400] = "change $_ of commit $commit\n" for 1 .. 12;
    my $text = join '', @{ $files[$file] };
    print "commit refs/heads/main\ncommitter bench <> $commit +0000\ndata 0\n";
    print "M 644 inline file$file\ndata ", length $text, "\n$text\n";
}
