#!/usr/bin/perl -p
# Shortens PTX for checking in: it drops comments and spacing, and renames what is not exported.
# Renaming also removes symbol hashes, which depend on the checkout's path.
s{//.*}{};
s/\s+/ /g;
s/^ | $//g;
s/, /,/g;
s/^trap; exit;$//;
s/[\w\$]+_param_(\d+)/p$1/g;
s/\bparam(\d+)/a$1/g;
s/%rd(?=[\d<])/%d/g;
s/(\$L__|\b(_R|_ZN|anon_|alloc_|switch_))[\w\$]+/$name{$&} ||= "L" . ++$count/ge;
$_ .= "\n" if length;
