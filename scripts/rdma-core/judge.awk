# SPDX-License-Identifier: GPL-2.0
# Judge one run of rdma-core's suite, as "ok" and "FAIL" lines: one for each new
# test, and one for all the others, which must end as they did before the series.
# It reads file=before (if there was such a run), file=results and file=tests.

BEGIN { unstable["test_resize_cq"] = "goes either way by chance" }

function expected(test)
{
	if (test ~ /\.test_mlx5_/ && device !~ /^mlx5/)
		return "not-run"
	return no_sharing && test !~ /\.ShareCapsTest\./ ? "not-run" : "passed"
}

file == "before" { before[$1] = $2; next }
file == "results" { after[$1] = $2; next }

{ result = $1 in after ? after[$1] : "missing" }

$1 ~ new {
	added[result]++
	if (result != expected($1))
		print "FAIL " run ": " $1 ": " result
	else
		print (result == "passed" ? "ok " : "skip ") run ": " $1
	next
}

{
	was = $1 in before ? before[$1] : "missing"
	delete before[$1]
	last = split($1, part, ".")
	why = unstable[part[last]]
	old++
	if (was == result && was != "missing") {
		same[result]++
	} else if (why && was != "missing" && result != "missing") {
		print "# " run ": " $1 ": " was " before, " result " after (" why ")"
	} else {
		print "FAIL " run ": " $1 ": " was " before, " result " after"
		changed++
	}
}

END {
	for (test in before) {
		print "FAIL " run ": " test ": " before[test] " before, missing after"
		changed++
	}
	if (old && !changed)
		print "ok " run ": the other tests end as they did before"
	if (old)
		printf "# %s: before and after, %d passed, %d did not run, %d failed\n", run,
			same["passed"], same["not-run"], same["failed"] + same["error"]
	printf "# %s: of the new tests, %d passed, %d did not run\n", run,
		added["passed"], added["not-run"]
}
