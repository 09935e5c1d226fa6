# Writes the files beside this one: Rscript make.R
ids <- c("P-1", "62H", "s3", "s4")
x <- matrix(c(1.5, 2, 3, 4, 5, 6, 7, 8.25), 4, dimnames = list(ids, c("a", "b")))
frame <- data.frame(x, colour = factor(c("red", "blue", NA, "red")), n = c(1L, NA, 3L, 4L),
                    day = as.Date("1970-01-02") + 0:3, label = c("ill", "well", "well", "ill"))
saveRDS(frame, "frame.rds")
saveRDS(x, "matrix.rds", compress = "xz")
saveRDS(t(x), "across.rds")
saveRDS(unname(x), "plain.rds")
saveRDS(Matrix::Matrix(x, sparse = TRUE), "sparse.rds")
saveRDS(dist(x), "dist.rds")
saveRDS(list(rna = x, protein = x[4:1, ]), "views.rds")
y <- setNames(factor(frame$label), ids)[4:1]
saveRDS(y, "factor.rds")
saveRDS(setNames(frame$label, ids)[4:1], "named.rds")
saveRDS(x[4:1, "a"], "numbers.rds")
save(x, y, file = "both.RData")
write.table(frame[c(1, 3, 4), c("a", "b", "label")], "table.txt")
write.csv(data.frame(as.matrix(dist(x))), "dotted.csv")
