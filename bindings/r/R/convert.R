# R's values, as the compiled part takes them.

# The bridge would read text that is not UTF-8 as empty.
as_text <- function(x) {
  x <- as.character(x)
  is_broken <- !validUTF8(x)
  if (any(is_broken) && !all(validEnc(x[is_broken]))) {
    refuse(paste0("text number ", which(!validEnc(x))[1], " is not valid in its encoding; convert it with iconv()"))
  }
  enc2utf8(x)
}

# A vector, or a named list of vectors for a table such as `let`.
as_setting <- function(x) {
  if (is.list(x) && all(is_named(x))) return(structure(lapply(x, as_values), names = as_text(names(x))))
  as_values(x)
}

as_values <- function(x) {
  if (is.list(x)) x <- unlist(x)
  if (is.null(x)) return(NULL)
  if (!is.atomic(x)) refuse("an option takes numbers or text; write a function as \"h(x) = x^2\"")
  if (anyNA(x)) return(NaN)
  if (is.logical(x)) x else if (is_plain_number(x)) as.double(x) else as_text(x)
}

# A 64-bit integer may not fit a double, and a date is no measurement.
is_plain_number <- function(x) is.numeric(x) && !inherits(x, "integer64")

as_columns <- function(data) {
  if (is.matrix(data) || is.table(data)) data <- as.data.frame(data)
  if (!is.list(data) || is.null(names(data)) && length(data)) {
    refuse("the data must be a data frame, or a named list of columns")
  }
  columns <- Map(as_column, data, names(data))
  names(columns) <- as_text(names(data))
  columns
}

# A factor is read by its labels, never by its codes.
as_column <- function(x, name) {
  if (inherits(x, "POSIXt")) return(format(x, "%Y-%m-%d %H:%M:%OS6%z"))
  if (NCOL(x) != 1 || is.list(x)) refuse(paste0("the column `", name, "` must be a vector, with a value for each row"))
  if (is.logical(x) || is_plain_number(x)) return(as.double(x))
  if (is.factor(x)) as_text(levels(x))[x] else as_text(x)
}
