\name{lc_score}
\alias{lc_score}
\alias{lc_compare}
\title{Efficiency of Estimators, and of Routes}
\description{\code{lc_score} solves the efficient-score equation of a model in the short form, and rates estimators of
the latent mean against the bound. \code{lc_compare} shows the error that each route reaches, against its time.}
\usage{
lc_score(x, ...)
lc_compare(x, ...)
}
\arguments{
\item{x}{A model, from \code{\link{lc_model}}.}
\item{\dots}{Further estimators to rate, or the one expression to compare. Then named options.}
}
\value{A data frame of class \code{\link{lc_result}}.}
\section{Options of lc_score}{\Sexpr[stage=render,results=rd]{latentcheck:::options_rd("score")}}
\examples{
model <- lc_model(family = "bernoulli", prior = "beta(2, 3)", size = "uniform(1, 3)", m = 10)
lc_score(model)
lc_compare(model, "Var[mu2]", reps = 10000)
}
