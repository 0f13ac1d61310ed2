"""One module for each group of rows. One that cannot run here says why on standard error and yields none."""
