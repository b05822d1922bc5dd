# Tails of 0.6 z1^2 + 0.3 z2^2 + 0.1 z3^2 by CompQuadForm's three methods, at their defaults and at
# the settings that aim at nine digits. `cargo bench -- normal_theory` times the same tails.

weights <- c(0.6, 0.3, 0.1)
tails <- list(c(at = 2, truth = 0.123959074162326), c(at = 60, truth = 2.3751333587775e-23))
methods <- list(
  "imhof" = function(q) CompQuadForm::imhof(q, weights)$Qq,
  "imhof, 1e-10" = function(q) CompQuadForm::imhof(q, weights, epsabs = 1e-10, epsrel = 1e-10)$Qq,
  "davies" = function(q) CompQuadForm::davies(q, weights)$Qq,
  "davies, 1e-10" = function(q) CompQuadForm::davies(q, weights, acc = 1e-10, lim = 1e7)$Qq,
  "farebrother" = function(q) CompQuadForm::farebrother(q, weights)$Qq
)

# Processor milliseconds a call, over a quarter of a second.
timed <- function(call) {
  start <- proc.time()[["user.self"]]
  calls <- 0
  while ((spent <- proc.time()[["user.self"]] - start) < 0.25) {
    call()
    calls <- calls + 1
  }
  1000 * spent / calls
}

cat("method,at,relative error,ms\n")
for (tail in tails) {
  for (name in names(methods)) {
    call <- function() suppressWarnings(methods[[name]](tail[["at"]]))
    error <- abs(call() / tail[["truth"]] - 1)
    cat(sprintf("\"%s\",%g,%.0e,%.3f\n", name, tail[["at"]], error, timed(call)))
  }
}
