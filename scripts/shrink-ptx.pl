#!/usr/bin/perl -0777 -p
# Shortens PTX for checking in: it drops comments and spacing, and renames what is not exported.
# Renaming also removes symbol hashes, which depend on the checkout's path.
s{//.*}{}g;
s/[ \t]+/ /g;
s/^ | $//mg;
s/, /,/g;
s/\n+/\n/g;
s/^exit;\ntrap; exit;$/exit;/mg;
s/\A\n//;
s/[\w\$]+_param_(\d+)/p$1/g;
s/\bparam(\d+)/a$1/g;
1 while s/^(\.param \.b64 a[\d,a]+);\n\.param \.b64 (a\d;)/$1,$2/mg;
s/%rd(?=[\d<])/%d/g;
s/(\$L__|\b(_R|_ZN|anon_|alloc_|switch_))[\w\$]+/$name{$&} ||= "L" . ++$count/ge;
