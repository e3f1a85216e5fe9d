# praznik's side of filters.py. R's CPU clock counts whole milliseconds, so runs are timed in batches.
table <- read.csv(file.path(commandArgs(trailingOnly = TRUE), "codes.csv"), colClasses = "factor")
X <- table[names(table) != "y"]
jobs <- list(mrmr = praznik::MRMR, jmi = praznik::JMI, cmim = praznik::CMIM)
for (name in names(jobs)) {
  run <- function() jobs[[name]](X, table$y, k = 20, threads = 1)
  batch_ms <- function(runs) 1000 * sum(system.time(for (i in seq_len(runs)) run(), gcFirst = FALSE)[1:2]) / runs
  runs <- ceiling(50 / max(batch_ms(5), 0.2))
  cat(name, min(replicate(6, batch_ms(runs))), run()$selection - 1, "\n")
}
