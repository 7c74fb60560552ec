# SPDX-License-Identifier: GPL-2.0
# Run by plot.py, which defines devices, unit and $points. The columns are
# device number, register or import, pool bytes, workers, join time and pins.
set terminal svg size 1100,880 font 'sans,13' background 'white' noenhanced
stats $points using 3 nooutput
smallest = STATS_min
largest = STATS_max
mib(bytes) = bytes / 2.0**20
size(bytes) = sprintf('%g %s', mib(bytes) / (bytes < 2**30 ? 1 : 1024), bytes < 2**30 ? 'MiB' : 'GiB')
is(device, how) = $1 == device && strcol(2) eq how

set logscale xy
set format y '%.0s%c'
set grid lc '#d0d0d0'
set key below samplen 3 font ',10' height 1
set style data linespoints
set datafile missing NaN
red = '#c8441c'
blue = '#1f62b4'
green = '#2a8c4a'
set multiplot layout 2,2

do for [row = 1:2] {
	y = 4 + row
	set ylabel word('"Time to join, '.unit.'" "Page pins"', row)

	set title word('"Total join time" "Page pins"', row).' against workers'
	set xlabel 'Workers'
	set xtics autofreq
	plot for [d = 1:words(devices)] $points using 4:(is(d, 'register') && $3 == smallest ? column(y) : NaN) \
		lc rgb red dt d pt 2 + 2 * d title word(devices, d).' register '.size(smallest), \
	     for [d = 1:words(devices)] $points using 4:(is(d, 'import') && $3 == smallest ? column(y) : NaN) \
		lc rgb blue dt d pt 2 + 2 * d title word(devices, d).' import '.size(smallest), \
	     for [d = 1:words(devices)] $points using 4:(is(d, 'import') && $3 == largest ? column(y) : NaN) \
		lc rgb green dt d pt d title word(devices, d).' import '.size(largest)

	set title word('"Join time of one worker" "Pins with one worker"', row).' against pool size'
	set xlabel 'Pool size, MiB'
	plot for [d = 1:words(devices)] $points using (mib($3)):(is(d, 'register') && $4 == 1 ? column(y) : NaN) \
		lc rgb red dt d pt 2 + 2 * d title word(devices, d).' register', \
	     for [d = 1:words(devices)] $points using (mib($3)):(is(d, 'import') && $4 == 1 ? column(y) : NaN) \
		lc rgb blue dt d pt 2 + 2 * d title word(devices, d).' import'
}
unset multiplot
