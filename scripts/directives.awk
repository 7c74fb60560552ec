# SPDX-License-Identifier: GPL-2.0
# Print the lines between each patch's "---" and its diff, as "PATCH KEY VALUE"
# with tabs between. An indented line is added to the value of the one above.

FNR == 1 { part = "message" }
part == "message" { if ($0 == "---") part = "directives"; next }
/^diff --git / { part = "diff" }
part == "diff" || /^(#|$)/ { next }

/^(File|Needs|Unless): ./ { print FILENAME "\t" substr($1, 1, length($1) - 1) "\t" substr($0, length($1) + 2); next }
/^(Before|Omit): ./ { edit = FILENAME "\t" substr($1, 1, length($1) - 1) "\t" $2; next }
/^\t/ && index(edit, FILENAME "\t") == 1 { print edit " " substr($0, 2); next }

{ print "error: " FILENAME ":" FNR ": not understood: " $0 >"/dev/stderr"; exit 1 }
