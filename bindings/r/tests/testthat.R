library(testthat)
library(latentcheck)

test_check("latentcheck")
