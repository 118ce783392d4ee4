# Runs the replay up to the kernel's first line.
set cuda api_failures hide
set cuda break_on_launch application
run
