# Times glmnet on the job in a folder, as laid out by contest.py, and writes its answer there.
suppressMessages(library(glmnet))
setwd(commandArgs(trailingOnly = TRUE)[1])
numbers <- function(name) if (file.exists(name)) readBin(name, "double", file.size(name) / 8)

job <- as.list(read.dcf("job.txt")[1, ])
y <- numbers("y")
x <- if (file.exists("indptr")) {
  pointers <- numbers("indptr")
  Matrix::sparseMatrix(i = numbers("indices"), p = pointers, x = numbers("x"),
                       dims = c(length(y), length(pointers) - 1), index1 = FALSE)
} else {
  matrix(numbers("x"), length(y))
}

glmnet.control(fdev = 0, devmax = 1)
settings <- list(alpha = as.numeric(job$alpha), standardize = job$standardize == "True")
settings$lambda <- numbers("lambdas")
settings$weights <- numbers("weights")
settings$penalty.factor <- numbers("penalty_factor")
settings$lower.limits <- numbers("lower")
settings$upper.limits <- numbers("upper")
settings$intercept <- job$intercept == "True"
settings$foldid <- numbers("folds")
if (job$tight == "True") settings$control <- list(thresh = 1e-20, maxit = 1e9)
# Quoted, so that glmnet does not keep a copy of x in its record of the call.
call <- as.call(c(if (is.null(settings$foldid)) quote(glmnet) else quote(cv.glmnet), quote(x), quote(y), settings))

times <- c()
while (length(times) < 200 && (sum(times) < 0.5 || length(times) < 3 && sum(times) < 5)) {
  began <- Sys.time()
  fit <- eval(call)
  times <- c(times, as.numeric(Sys.time() - began, units = "secs"))
}
writeBin(min(times), "seconds")
writeBin(if (is.null(settings$foldid)) as.vector(as.matrix(coef(fit))) else fit$cvm, "answer")
