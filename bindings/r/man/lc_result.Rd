\name{lc_result}
\alias{lc_result}
\alias{lc_render}
\alias{print.lc_result}
\title{Results, Reports and Conditions}
\description{A result is a data frame with the columns of the command line's JSON. It prints as the command line's
table, and in \pkg{knitr} with typeset formulas and plots. Once it is subset or edited, it prints as any data frame.
Its attribute \code{status} is 0 if every verdict is as expected and every row has a value.}
\usage{
lc_render(x, format = "table")
}
\arguments{
\item{x}{A result.}
\item{format}{\code{"table"}, \code{"json"}, \code{"csv"}, \code{"markdown"}, \code{"latex"}, \code{"html"} for a whole
page, or \code{"svg"} for its first plot.}
}
\value{A string.}
\section{Conditions}{
Every error has the class \code{latentcheck_error}, and one of these:
\describe{
\item{\code{latentcheck_input}}{Bad input. The condition may have a \code{place} and a \code{cure}.}
\item{\code{latentcheck_undefined}, \code{latentcheck_infinite}, \code{latentcheck_out_of_reach}}{There is no number to
give. These also have the class \code{latentcheck_no_answer}.}
\item{\code{latentcheck_fault}}{A fault in the package, such as two routes that disagree.}
}
If only some of several rows have no value, they are \code{NA} with the reason in \code{note}, and there is a warning
of class \code{latentcheck_no_answer_warning}.

Every command can be interrupted, and takes \code{progress}: a function of the work done and its total.
}
\examples{
cat(lc_render(lc_eval(lc_model("y ~ uniform(0, 1)", m = 9), "Var[median(y)]"), "latex"))
tryCatch(lc_eval(lc_model("y ~ t(2)"), "Var[y]"), latentcheck_no_answer = conditionMessage)
}
