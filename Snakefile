from snakemake.utils import min_version

min_version("9.27")


# Anchored to this file, so that --directory and --configfile keep the defaults.
configfile: Path(workflow.snakefile).parent / "config/config.yaml"


report: "rules/captions/workflow.rst"


include: "rules/common.smk"
include: "rules/data.smk"
include: "rules/train.smk"
include: "rules/estimate.smk"
include: "rules/figures.smk"
include: "rules/answers.smk"
include: "rules/membership.smk"
include: "rules/tracing.smk"


rule all:
    """Every figure that needs no download, each with its provenance."""
    default_target: True
    input:
        expand(
            "figures/{figure}.{kind}", figure=PLAN.offline_figures, kind=["pdf", "provenance.json"]
        ),


rule all_figures:
    """Every figure, downloading data and weights as needed."""
    input:
        expand("figures/{figure}.{kind}", figure=PLAN.all_figures, kind=["pdf", "provenance.json"]),


FCMI.review_rules()  # Your own rules can follow.
