# For benches/hosts.py: times a questions.json through the R package, or a table in memory and in its file.
library(latentcheck)

seconds <- function(job) {
  start <- Sys.time()
  tryCatch(job(), latentcheck_error = function(error) start <<- start - Inf)
  as.double(Sys.time()) - as.double(start)
}

ask <- function(question) {
  command <- get(paste0("lc_", sub(" ", "_", question$command)))
  options <- lapply(question$options, unlist)
  names(options) <- gsub("-", "_", names(options))
  has_model <- any(c("model", "family") %in% names(options))
  first <- if (has_model) list(lc_model()) else if (!length(question$arguments)) list(NULL)
  do.call(command, c(first, question$arguments, options))
}

path <- commandArgs(TRUE)[1]
if (endsWith(path, ".csv")) {
  for (data in list(read.csv(path), path)) {
    cat(min(replicate(5, seconds(function() lc_estimate_mean(data, subject = "id", value = "y")))), "\n")
  }
} else {
  model <- lc_model("y ~ poisson(2)", m = 30)
  cat(median(replicate(2001, seconds(function() lc_eval(model, "Var[mean(y)]")))), "\n")
  for (question in jsonlite::read_json(path)) cat(seconds(function() ask(question)), "\n")
}
