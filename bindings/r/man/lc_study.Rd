\name{lc_study}
\alias{lc_study}
\title{Evaluate a Grid of Models}
\description{Evaluates the expressions of a study file in each of its models.}
\usage{
lc_study(file, ...)
}
\arguments{
\item{file}{The path of a study file, or \code{"table-5.1"} for that table of Mittel (2017).}
\item{\dots}{Named options.}
}
\value{A data frame of class \code{\link{lc_result}}.}
\section{Options}{\Sexpr[stage=render,results=rd]{latentcheck:::options_rd("study")}}
\examples{
file <- tempfile(fileext = ".toml")
writeLines(c("[study]", 'model = "y ~ exponential(1)"', "m = [5, 50]", 'expressions = ["E[max(y)]"]'), file)
lc_study(file)
}
