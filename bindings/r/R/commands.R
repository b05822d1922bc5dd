lc_model <- function(model = NULL, m = NULL, ...) {
  options <- c(list(model = if (is.language(model)) deparse1(model) else model, m = m), list(...))
  if (!all(nzchar(names(options)))) refuse("every part of a model but its text and `m` needs a name")
  structure(options[!vapply(options, is.null, NA)], class = "lc_model")
}

print.lc_model <- function(x, ...) {
  shown <- function(name) {
    part <- x[[name]]
    if (name == "fixed") return(toString(names(part)))
    if (is.null(names(part))) toString(part) else toString(paste(names(part), "=", vapply(part, toString, "")))
  }
  writeLines(c("<latentcheck model>", paste0(names(x), ": ", vapply(names(x), shown, ""))))
  invisible(x)
}

lc_eval <- function(x, ...) ask("eval", x, list(...))

lc_derive <- function(x, ...) ask("derive", x, list(...))

lc_score <- function(x, ...) ask("score", x, list(...))

lc_compare <- function(x, ...) ask("compare", x, list(...))

lc_check <- function(x = NULL, ...) {
  if (!inherits(x, "lc_model")) return(run("check", c(list(x), list(...)), path.expand))
  given <- list(...)
  is_option <- is_named(given)
  ask("check", x, c(given[is_option], if (!all(is_option)) list(states = unlist(given[!is_option]))))
}

lc_study <- function(file, ...) run("study", list(file, ...), path.expand)

lc_estimate_mean <- function(data, ...) estimate("estimate mean", data, list(...))

lc_estimate_sum <- function(data, ...) estimate("estimate sum", data, list(...))

lc_estimate_species <- function(data, ...) estimate("estimate species", data, list(...))

lc_estimate_risk <- function(data, ...) estimate("estimate risk", data, list(...))

expect_holds <- function(x, ...) {
  result <- if (inherits(x, "lc_result") && "verdict" %in% names(x)) x else lc_check(x, ...)
  if (identical(as.integer(attr(result, "status")), 0L)) testthat::succeed() else testthat::fail(lc_render(result))
  invisible(result)
}

# A command about a model, whose options give way to those of the call.
ask <- function(command, model, given) {
  if (!inherits(model, "lc_model")) refuse("the first argument must be a model, from lc_model()")
  model <- unclass(model)
  if ("let" %in% names(given)) names(given)[names(given) == "let"] <- "own_let"
  given <- c(model[!names(model) %in% names(given)], given)
  run(command, given[names(given) != "fixed"], data = given[["fixed"]])
}

estimate <- function(command, data, given) {
  if (is.character(data) && length(data) == 1) return(run(command, c(list(data), given), path.expand))
  if (identical(given[["by"]], "") && is.data.frame(data)) {
    data <- structure(c(list(row.names(data)), data), names = c("", names(data)))
  }
  run(command, given, data = if (is.null(data)) list() else data)
}
