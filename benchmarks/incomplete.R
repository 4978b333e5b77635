# The R peers of incomplete.py. Each sample's file gets one beside it, with the estimates.
job <- commandArgs(TRUE)

spline <- function(rows, grid) {
  outcome <- if (any(rows$entry > 0)) {
    with(rows, Surv(entry, lower, is.finite(upper)))
  } else {
    with(rows, Surv(ifelse(lower > 0, lower, NA), ifelse(is.finite(upper), upper, NA), type = "interval2"))
  }
  fits <- lapply(0:5, function(k) tryCatch(suppressWarnings(flexsurvspline(outcome ~ 1, k = k)), error = function(e) NULL))
  fits <- Filter(Negate(is.null), fits)
  best <- fits[[which.min(sapply(fits, AIC))]]
  list(
    cdf = psurvspline(grid, coef(best), knots = best$knots),
    pdf = dsurvspline(grid, coef(best), knots = best$knots)
  )
}

deconvolve <- function(rows, grid) {
  tau <- seq(min(rows$x), max(rows$x), length.out = 200)
  P <- outer(seq_len(nrow(rows)), tau, function(i, t) dnorm(rows$x[i], t, rows$error[i]))
  basis <- scale(splines::ns(tau, df = 10), center = TRUE, scale = FALSE)
  Q <- apply(basis, 2, function(column) column / sqrt(sum(column^2)))
  g <- deconv(tau, y = rep(1, nrow(rows)), P = P, Q = Q)$stats[, "g"]
  list(cdf = approx(tau + diff(tau)[1] / 2, cumsum(g), grid, yleft = 0, yright = 1)$y, mean = c(P %*% (g * tau) / P %*% g))
}

suppressMessages(library(c(censored = "flexsurv", noisy = "deconvolveR")[job[1]], character.only = TRUE))
for (stem in job[-1]) {
  rows <- read.csv(paste0(stem, ".csv"))
  grid <- scan(paste0(stem, ".grid"), quiet = TRUE)
  peer <- if (job[1] == "censored") spline else deconvolve
  seconds <- system.time(result <- tryCatch(peer(rows, grid), error = function(e) NULL))[["user.self"]]
  if (!is.null(result)) writeLines(sapply(c(result, seconds), paste, collapse = " "), paste0(stem, ".peer"))
}
