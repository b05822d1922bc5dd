lc_model <- function(model = NULL, m = NULL, ...) {
  options <- c(list(model = model, m = m), list(...))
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
  result <- lc_check(x, ...)
  if (attr(result, "status") == 0) testthat::succeed() else testthat::fail(lc_render(result))
  invisible(result)
}

# A command about a model, whose options give way to those of the call.
ask <- function(command, model, given) {
  if (!inherits(model, "lc_model")) refuse("the first argument must be a model, from lc_model()")
  model <- unclass(model)
  if (!is.null(names(given[["let"]])) && !is.null(names(model[["let"]]))) {
    kept <- as.list(model[["let"]])
    given[["let"]] <- c(kept[!names(kept) %in% names(given[["let"]])], as.list(given[["let"]]))
  }
  given <- c(given, model[!names(model) %in% names(given)])
  run(command, given[names(given) != "fixed"], data = given[["fixed"]])
}

estimate <- function(command, data, given) {
  if (is.character(data) && length(data) == 1) return(run(command, c(list(data), given), path.expand))
  run(command, given, data = if (is.null(data)) list() else data)
}
