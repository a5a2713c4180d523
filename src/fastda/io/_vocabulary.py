"""What other programs write into tables: one small table for each kind. Case never matters."""

import re


def _compile_alternatives(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


def normalize_header(heading: str) -> str:
    """Only its letters and digits, so that `Gene ID`, `gene_id` and R's `Gene.ID` are one."""
    return "".join(filter(str.isalnum, heading.lower()))


# Cells, in any file, that stand for a missing value.
MISSING = ("", "NA", "N/A", "n/a", "na", "NaN", "nan", "NAN", "null", "NULL", "#N/A", "#n/a")

# And among expression values, as instruments and their software write them. Match whole cells.
NOT_MEASURED = _compile_alternatives(
    r"filtered|n\. ?def\.|n/?f|not ?found|missing( value)?",  # Spectronaut, Perseus, Xcalibur
    r"undet(ermined|ected|\.)?|no ?(c[tqp]|amp|call|data|value)",  # qPCR software and Olink
    r"n[./]?[adq]\.?|#n/a|<na>|nan|null|none|not[ _](detected|determined|quantified|available)",
    r"(< ?|below )l?(lo[dq]|dl)|b(dl|lo?[dq]|ql)|oor ?<",  # below the limit of an assay
)

# And in a sample sheet. Match whole cells.
NO_ANSWER = _compile_alternatives(
    r"\[(not [a-z ]+|unknown|pending|discrepancy|completed)\]",  # TCGA and cBioPortal
    r"'?--+|_missing|not[ _](reported|allowed to collect)|unknown",  # the GDC
    r"missing(: .+)?|not[ _](applicable|available|collected|provided)|restricted access",  # INSDC
    r"[-?.\u2013\u2014]|n\.a\.|<na>|#[a-z/0]+[!?]",  # people, pandas and spreadsheets
)

# cBioPortal's lines above the header: each column's type, and then its level or priority.
COLUMN_TYPE = _compile_alternatives(r"#?(string|number|boolean)")
COLUMN_RANK = _compile_alternatives(r"#?(patient|sample|-?\d+)")

# A spreadsheet's error, in any language, such as #VALUE!
FORMULA_ERROR = _compile_alternatives(r"#\S+[!?]")

# Rows that are no genes. Match whole names.
NOT_A_GENE = _compile_alternatives(
    r"x?__[a-z_]+",  # htseq-count since 0.5.4; R puts an X first
    r"no_feature|ambiguous|too_low_aqual|not_aligned|alignment_not_unique",  # and before that
    r"x?_(ambiguous(_readpair_position)?|empty|lowaqual|notaligned)",  # DEXSeq
    r"n_(unmapped|multimapping|nofeature|ambiguous)",  # STAR
    r"eweight|eorder",  # Cluster's, where a title hides that the file is PCL
    r"(rev|con)__[^;]*(;(rev|con)__[^;]*)*",  # MaxQuant's groups of only decoys and contaminants
)
# MaxQuant's columns that mark a row with +; Perseus adds a C. Match whole normalised headings.
FLAG = _compile_alternatives(r"c?(reverse|decoy|(potential)?contaminant|onlyidentifiedbysite)")

# What a spreadsheet makes of symbols such as SEPT2. Match whole names.
_MONTH = "(?:jan|feb|m[a\u00e4]r|mrz|apr|sept?|o[ck]t|nov|de[cz])"
DATE = _compile_alternatives(
    r"\d{4}-\d\d-\d\d(?: 00:00:00)?|\d\d?[/.]\d\d?[/.]\d{4}",
    rf"\d\d?[-.] ?{_MONTH}(?:-\d+)?|{_MONTH}-\d\d",
)
TOTAL = _compile_alternatives(r"(grand )?totals?|sum")

# Headings of numbers that describe a gene. Match whole normalised headings.
ANNOTATION = _compile_alternatives(
    r"(gene|tx|transcript|exon|feature)?(chr|chrom|chromosome(name)?|seqnames?|strand)",
    r"(gene|tx|transcript|exon|feature|chrom)?(start|end|stop)(pos|position|bp)?",
    r"(gene|tx|transcript|exon|exonic|feature|eff|effective|sequence)?(length|len|width)(bp|kb)?",
    r"(ncbi)?entrez(gene)?(ids?)?|(ncbi)?geneids?|hgnc(id)?|taxid|version|position|coordinate",
    r"genomiccoordinate|gccontent|percent(age)?(gene)?gc(content)?|gcpercent",
    r"basemean[ab]?|log2?foldchange|foldchange|lfcse|pval(ue)?|padj|qval(ue)?",  # DESeq2
    r"log2?fc|logcpm|aveexpr|adjpval|fdr",  # edgeR and limma
    r"(padj|pvalue|fdr|log2?fc|log2foldchange).+vs.+",  # of one contrast among several
    r"probe(id|start)|arrayaddressid|gi|locusid|copies",  # Illumina, GISTIC and HOMER
    r"gweight|gorder",  # Cluster
    r"nsequences|nproteotypicsequences|proteotypic|precursorcharge",  # DIA-NN
    r"numberpsm|maxpepprob|referenceintensity|protein(length|probability)",  # FragPipe
    r"coverage|(unique)?peptides|psms|aas|mwkda|calcpi",  # Proteome Discoverer
    r"[a-z]{0,12}(score|[pq]value|probability|confidence|coverage)|molweight(kda)?",  # searches
    r"(precursor)?(mass|mz|charge)|retentiontime|(number|num)of[a-z]+|(razor)?uniquepeptides",
    r"(gene)?description|(grand)?totals?|mean|average|median|sum|stdd?ev|variance|id|index",
)
# These are also genes, or samples, so they count only beside a fold change.
TEST_STATISTIC, TESTED = (
    _compile_alternatives(r"t|b|f|lr|stat"),
    _compile_alternatives(r"logfc|log2foldchange"),
)

# Columns that go with a sample's own. Search normalised headings.
DETECTION = _compile_alternatives(
    r"detection(p|pval|pvalue)?\d*$|^detection(pval|pvalue)|^x?(abs)?call\d*$|abscall$",
    r"\dpval$",
    r"beadstd(err|ev)|avgnbeads|narrays|arraystdev|(min|max)signal",  # Illumina's GenomeStudio
)

# Kinds of value, of which a table may hold several for each sample. Search headings.
_KINDS = (
    r"(?:(?:max)?lfq.|reporter.)?intensity|ibaq|spectral.count|ms.ms.count|peptides|"
    r"(?:read.?)?counts?|tpm|fpkm|rpkm|cpm|[un]*methylated.signal"
)
QUANTITY = _compile_alternatives(rf"^({_KINDS})[\W_]+(?=\w)", rf"(?<=\w)[\W_]+({_KINDS})$")

# Headings of columns that name genes, or samples. Search headings.
NAMES_ROWS = _compile_alternatives(
    r"^(\D*(gene|probe|name|symbol|sample|feature|accession|protein|transcript|ensembl|entrez|"
    r"rna|patient|subject|locus|cpg|row|index|ref)\D*|"
    r"\D*ids?|id\W\D*|x|[xv]1|column ?1|unnamed: 0)$"
)
CORNER = _compile_alternatives(  # whole normalised headings that are never gene names
    r"(gene|probe(set)?|feature|transcript|sample|ensembl)s?(id|name|symbol)?",
    r"id(ref)?|name|symbol",
)
ID_HEADING = _compile_alternatives(
    r"(\b|_|(?<=[a-z])(?-i:(?=I)))ids?$|entrez|hgnc"
)  # even above integers
SUBJECT = _compile_alternatives(
    r"(patient|subject|donor|case|submitter)(id)?$"
)  # search normalised headings
ROW_NUMBER = _compile_alternatives(
    r"|index|level_0|row|rownames?|x|v1|#|n[or]\.?|\.\.\.1|unnamed: 0|column ?1"
)
UNITS = _compile_alternatives(
    r"units?|type|format|description"
)  # the name of a sheet's second header row

# Normalised headings of a long table's three columns, best first: Olink, qPCR software, MSstats,
# DIA-NN, Spectronaut, and the defaults of melt and pivot_longer.
LONG_SAMPLES = (
    *("sampleid", "samplename", "sample", "originalrun", "run", "rfilename", "filename", "rawfile"),
    *("replicatename", "bioreplicate", "var2", "subject", "subjectid", "patient", "patientid"),
)
LONG_GENES = (
    *("assay", "targetname", "target", "detectorname", "detector", "assayname", "proteinname"),
    *("proteingroup", "pgproteingroups", "protein", "gene", "geneid", "genename", "genesymbol"),
    *("symbol", "genes", "analyte", "feature", "probe", "olinkid", "var1", "variable", "name"),
)
LONG_VALUES = (
    *("npx", "quantifiedvalue", "ct", "cq", "cp", "crt", "c\u0442", "logintensities", "abundance"),
    *("pgmaxlfq", "pgquantity", "intensity", "value", "expression", "count", "counts", "tpm"),
    *("fpkm", "quantity", "area", "concentration", "freq", "ctmean", "cqmean"),
)
SYMBOLS = (  # normalised headings, best first
    *("genesymbol", "symbol", "hugosymbol", "hgncsymbol", "mgisymbol", "prgenesymbol"),
    *("genesymbols", "externalgenename", "hgnc", "hugo", "genename", "genenames", "genes", "gene"),
)
SAMPLE_NAMES = ("sample", "sampleid", "samplename", "samples")
OTHER_NAMES = ("run", "file", "array", "barcode", "library", "cel")  # that may stand in for those

# Where a sample's name ends within a longer one, though no punctuation says so.
END_OF_NAME = _compile_alternatives(
    r"(?=aligned\.|readspergene\.)",  # STAR's files
    r"(?<=tcga.\w\w.\w{4}.\d\d)(?=[a-z])",  # the vial, in a TCGA barcode
)
FILE_AROUND_NAME = _compile_alternatives(
    r"^.*[/\\]", r"(\.(bam|sam|cram|cel|idat|raw|mzml|d|txt|tsv|csv|gz|sorted))+$"
)
NOT_A_TUMOUR = _compile_alternatives(
    r"^tcga.\w\w.\w{4}.[12]\d"
)  # by the sample's type in a TCGA barcode
