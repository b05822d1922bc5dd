# Runs a command. The unnamed parts of `given` are its arguments, and the rest its options.
run <- function(command, given, read_argument = identity, data = NULL) {
  is_option <- is_named(given)
  arguments <- read_argument(as_text(unlist(given[!is_option], use.names = FALSE)))
  options <- given[is_option & names(given) != "progress"]
  columns <- if (!is.null(data)) as_columns(data)
  found <- finish(.Call(C_start, command, arguments, lapply(options, as_setting), columns), given[["progress"]])
  for (remark in found$remarks) message(remark)
  if (!is.null(found$complaint)) {
    warning(warningCondition(found$complaint, class = "latentcheck_no_answer_warning"))
  }
  rows <- found$columns
  attributes(rows) <- list(
    names = names(rows), class = c("lc_result", "data.frame"), row.names = .set_row_names(max(0L, lengths(rows))),
    status = found$status, source = list(outcome = found$outcome, columns = found$columns)
  )
  rows
}

# Waits in R, so that an interrupt is R's own. Leaving for any reason cancels the task.
finish <- function(task, progress = NULL) {
  task <- checked(task)
  on.exit(.Call(C_cancel, task))
  repeat {
    found <- .Call(C_wait, task)
    if (!is.null(progress)) do.call(progress, as.list(.Call(C_progress, task)))
    if (!is.null(found)) return(checked(found))
    Sys.sleep(0)
  }
}

# The compiled part returns an error as a list, which becomes a condition here.
checked <- function(found) {
  if (is.list(found) && !is.null(found[["kind"]])) refuse(found$message, found$kind, found$place, found$cure)
  found
}

refuse <- function(message, kind = "input", place = NULL, cure = NULL) {
  is_unanswered <- kind %in% c("undefined", "infinite", "out_of_reach")
  class <- paste0("latentcheck_", c(kind, if (is_unanswered) "no_answer", "error"))
  stop(errorCondition(message, kind = kind, place = place, cure = cure, class = class))
}

is_named <- function(x) if (is.null(names(x))) logical(length(x)) else nzchar(names(x))
