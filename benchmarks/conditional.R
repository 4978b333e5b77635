# The peers of conditional.py. Usage: Rscript conditional.R FOLDER
#
# FOLDER holds train.csv (x, y) and test.csv (x, y). Each peer writes its five centiles at the test
# rows, GAMLSS its density too, and both their CPU seconds.
suppressMessages({library(qgam); library(gamlss)})
setwd(commandArgs(TRUE)[1])
train <- read.csv("train.csv")
test <- read.csv("test.csv")
levels <- c(0.05, 0.25, 0.5, 0.75, 0.95)
points <- data.frame(x = unique(test$x))
row <- match(test$x, points$x)
seconds <- function() sum(proc.time()[1:2])
k <- min(20, length(unique(train$x)) - 1)

start <- seconds()
fit <- mqgam(list(y ~ s(x, k = k), ~ s(x)), data = train, qu = levels)
centiles <- sapply(levels, function(q) qdo(fit, q, predict, newdata = points))
write.csv(data.frame(q = centiles[row, ], seconds = seconds() - start), "qgam.csv", row.names = FALSE)

start <- seconds()
attempt <- function(family) {
  call <- bquote(gamlss(y ~ pb(x), ~ pb(x), ~ pb(x), ~ 1, family = .(as.name(family)), data = train,
                        trace = FALSE))
  tryCatch(suppressWarnings(eval(call, globalenv())), error = function(e) NULL)
}
fits <- Filter(Negate(is.null), lapply(c("NO", "TF", "SHASHo", if (min(train$y) > 0) "BCT"), attempt))
fit <- fits[[which.min(sapply(fits, BIC))]]
spent <- seconds() - start
found <- predictAll(fit, newdata = points, data = train)[fit$parameters]
of <- function(kind, first) do.call(paste0(kind, fit$family[1]), c(list(first), lapply(found, `[`, row)))
centiles <- sapply(levels, function(q) of("q", rep(q, nrow(test))))
positive <- fit$family[1] != "BCT" | test$y > 0
density <- of("d", ifelse(positive, test$y, 1)) * positive
write.csv(data.frame(q = centiles, density, seconds = spent), "gamlss.csv", row.names = FALSE)
