\name{lc_estimate_mean}
\alias{lc_estimate_mean}
\alias{lc_estimate_sum}
\alias{lc_estimate_species}
\alias{lc_estimate_risk}
\title{Apply the Estimators to Data}
\description{Estimate the mean of subjects' latent means from repeated observations; the sum of the Poisson means of
the units that have a given count; the number of species; or the risk that records of a sample are identified.}
\usage{
lc_estimate_mean(data, ...)
lc_estimate_sum(data, ...)
lc_estimate_species(data, ...)
lc_estimate_risk(data, ...)
}
\arguments{
\item{data}{A data frame, a named list of columns, or the path of a file. A factor is read by its labels. \code{NA} is
missing, and the result counts the rows that it leaves out.}
\item{\dots}{Named options, most of which name columns.}
}
\value{A data frame of class \code{\link{lc_result}}.}
\section{Options of lc_estimate_mean}{\Sexpr[stage=render,results=rd]{latentcheck:::options_rd("estimate mean")}}
\section{Options of lc_estimate_sum}{\Sexpr[stage=render,results=rd]{latentcheck:::options_rd("estimate sum")}}
\section{Options of lc_estimate_species}{\Sexpr[stage=render,results=rd]{latentcheck:::options_rd("estimate species")}}
\section{Options of lc_estimate_risk}{\Sexpr[stage=render,results=rd]{latentcheck:::options_rd("estimate risk")}}
\examples{
lc_estimate_mean(ChickWeight, subject = "Chick", value = "weight")
lc_estimate_sum(InsectSprays, count = "count", at = 0)
}
