# SPDX-License-Identifier: GPL-2.0
# Given one patch's diff on each base, newest first, print the hunks that are the
# same on all, with the context that all share. Write the rest of each DIFF to
# DIFF.own.

FNR == 1 { end_hunk(); diff = FILENAME }
/^diff --git / { end_hunk(); header = "" }
/^index / { next }
/^@@ / { end_hunk(); at = $0; next }
at == "" { header = header $0 "\n"; next }
{ line[++lines] = $0 }

function join(from, to,    text)
{
	while (from <= to)
		text = text line[from++] "\n"
	return text
}

# Hunks are the same if their changes are, and both are the nth such in a file.
function end_hunk(    first, last, id, i)
{
	if (at == "")
		return
	for (first = 1; line[first] ~ /^ /; first++)
		;
	for (last = lines; line[last] ~ /^ /; last--)
		;
	id = header join(first, last)
	id = id SUBSEP (++repeats[diff, id])

	order[diff, ++hunks[diff]] = id
	whole[diff, id] = at "\n" join(1, lines)
	if (!copies[id]++) {
		file[id] = header; range[id] = at; change[id] = join(first, last)
		above[id] = had_above[id] = first - 1
		below[id] = had_below[id] = lines - last
		for (i = 1; i < first; i++)
			context[id, -i] = line[first - i]
		for (i = 1; last + i <= lines; i++)
			context[id, i] = line[last + i]
	}
	for (i = 0; i < above[id] && first - i > 1 && context[id, -i - 1] == line[first - i - 1]; i++)
		;
	above[id] = i
	for (i = 0; i < below[id] && last + i < lines && context[id, i + 1] == line[last + i + 1]; i++)
		;
	below[id] = i
	at = ""; lines = 0
}

function is_common(id)
{
	return copies[id] == ARGC - 1 && above[id] + below[id] >= 2
}

function shorten(side, id,    n)
{
	split(substr(side, 2) ",1", n, ",")
	return substr(side, 1, 1) (n[1] + had_above[id] - above[id]) "," \
	       (n[2] - had_above[id] + above[id] - had_below[id] + below[id])
}

function common_hunk(id,    word, text, i)
{
	split(range[id], word, " ")
	text = "@@ " shorten(word[2], id) " " shorten(word[3], id) substr(range[id], index(range[id], " @@")) "\n"
	for (i = -above[id]; i < 0; i++)
		text = text context[id, i] "\n"
	text = text change[id]
	for (i = 1; i <= below[id]; i++)
		text = text context[id, i] "\n"
	return text
}

function write(out, id, text)
{
	printf "%s%s", last_file[out] == file[id] ? "" : file[id], text >out
	last_file[out] = file[id]
}

END {
	end_hunk()
	for (arg = 1; arg < ARGC; arg++)
		for (n = 1; n <= hunks[ARGV[arg]]; n++) {
			id = order[ARGV[arg], n]
			if (!is_common(id))
				write(ARGV[arg] ".own", id, whole[ARGV[arg], id])
			else if (arg == 1)
				write("/dev/stdout", id, common_hunk(id))
		}
}
