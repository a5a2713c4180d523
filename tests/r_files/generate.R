# Writes the R files that tests/test_io_r.py reads. Run it in this directory.
suppressPackageStartupMessages({
  library(Matrix)
  library(Biobase)
  library(SummarizedExperiment)
  library(edgeR)
})

genes <- c("G1", "G2", "NA", "G\u00e94")
samples <- c("S01", "S02", "S03")
counts <- matrix(c(5L, 210L, 7L, 1L, 0L, 330L, 7L, 40L, 17L, 12L, 9L, 3L), 4, 3,
                 dimnames = list(genes, samples))
symbols <- data.frame(symbol = c("A", "B", "C", "D"), row.names = genes)
sheet <- data.frame(status = factor(c("case", "control", NA), c("control", "case")),
                    age = c(50L, NA, 61L), site = c("x", NA, "y"), smoker = c(TRUE, FALSE, NA),
                    seen = as.Date("2020-03-01") + 0:2, row.names = samples)

saveRDS(counts, "matrix.rds")
saveRDS(counts + 0, "matrix_version2.rds", version = 2, compress = "bzip2")
saveRDS(counts, "matrix_ascii.rds", ascii = TRUE, compress = "xz")
saveRDS(replace(counts, 2, NA), "matrix_missing.rds")
saveRDS(unname(counts), "matrix_unnamed.rds")
saveRDS(`rownames<-`(counts, 11:14), "matrix_numeric_ids.rds")
saveRDS(as.data.frame(counts), "frame.rds")
saveRDS(data.frame(counts, gene = factor(genes), Length = 900, row.names = NULL), "frame_columns.rds")
saveRDS(as.data.frame(as.table(counts)), "frame_long.rds")
for (layout in c("C", "R", "T")) {
  saveRDS(as(counts + 0, paste0(layout, "sparseMatrix")), paste0("sparse_", layout, ".rds"))
}
saveRDS(Matrix(counts + 0, sparse = FALSE), "dense_matrix.rds")

eset <- ExpressionSet(counts + 0, AnnotatedDataFrame(sheet), AnnotatedDataFrame(symbols))
saveRDS(eset, "expression_set.rds")
assays <- list(counts = counts, half = counts / 2)
saveRDS(SummarizedExperiment(assays, rowData = symbols, colData = sheet), "experiment.rds")
ranges <- setNames(GRanges("chr1", IRanges(1:4, width = 9), symbol = symbols$symbol), genes)
unnamed <- list(counts = unname(as(counts + 0, "CsparseMatrix")))
saveRDS(SummarizedExperiment(unnamed, rowRanges = ranges, colData = sheet), "ranged_experiment.rds")
saveRDS(SummarizedExperiment(unname(counts), rowRanges = split(ranges, factor(genes, genes)),
                             colData = sheet), "grouped_experiment.rds")
saveRDS(DGEList(counts, samples = sheet, genes = symbols), "dge_list.rds")

saveRDS(sheet, "sheet.rds")
half <- counts / 2
save(counts, half, file = "two_matrices.RData")
# Code that would leave a file behind, if a reader ran it.
write_marker <- compiler::cmpfun(function() file.create("executed"))
delayedAssign("promise", file.create("executed"))
save(counts, sheet, write_marker, file = "workspace.RData")
save(counts, promise, file = "promise.RData", eval.promises = FALSE)
saveRDS(quote(file.create("executed")), "call.rds")
