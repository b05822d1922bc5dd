lc_render <- function(x, format = "table") {
  if (!has_report(x)) refuse("only a result that is unchanged, and from this R session, has a report")
  finish(.Call(C_render, attr(x, "source")$outcome, format))
}

# A result that was subset, edited or restored from a file is shown as the data frame that it is.
has_report <- function(x) {
  source <- attr(x, "source")
  !is.null(source) && identical(lapply(x, identity), source$columns) && .Call(C_is_alive, source$outcome)
}

print.lc_result <- function(x, ...) {
  if (!has_report(x)) return(NextMethod())
  cat(lc_render(x))
  invisible(x)
}

knit_print.lc_result <- function(x, ...) { # nolint: object_name_linter.
  if (!has_report(x)) return(NextMethod())
  if (knitr::is_latex_output()) return(knitr::raw_latex(lc_render(x, "latex")))
  if (!knitr::is_html_output(excludes = c("markdown", "gfm"))) return(knitr::asis_output(lc_render(x, "markdown")))
  knitr::raw_html(lc_render(x, "fragment"))
}

# A command's options for its help page, from the one list that the library keeps.
options_rd <- function(command) {
  options <- checked(.Call(C_options, command))
  escape <- function(text) gsub("([%{}\\\\])", "\\\\\\1", text)
  meanings <- gsub("`([^`]*)`", "\\\\code{\\1}", escape(unlist(options)))
  paste0("\\describe{", paste0("\\item{\\code{", names(options), "}}{", meanings, "}", collapse = "\n"), "}")
}
