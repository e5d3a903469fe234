# Each of these takes a few seconds, less than a cluster would take to queue it.
localrules:
    series,
    latex_table,
    figure,
    compared_series,
    compared_figure,
    comparison,
    diagnostic_figure,
    leak_figure,


rule series:
    """Take a figure's numbers from the estimates and audits of its stores."""
    input:
        estimates=FIGURE.estimates,
        audits=lambda wildcards: FIGURE.planned(wildcards).audits,
    output:
        "figures/{figure}.csv",
    log:
        paths.log("series/{figure}"),
    wildcard_constraints:
        figure=one_of(name for name in PLAN.figures if name not in PLAN.trade_offs),
    conda:
        "../envs/analysis.yaml"
    params:
        job=job("tables.series", labels=FIGURE.labels, selection=FIGURE.selection),
    shell:
        RUN_JOB


use rule series as latex_table with:
    output:
        "figures/{figure}.tex",
    log:
        paths.log("latex_table/{figure}"),


rule figure:
    """Draw a figure."""
    input:
        numbers="figures/{figure}.csv",
    output:
        report("figures/{figure}.png", "captions/figure.rst", category=section("Figures")),
        multiext("figures/{figure}", ".pdf", ".svg"),
    log:
        paths.log("figure/{figure}"),
    conda:
        "../envs/analysis.yaml"
    params:
        job=job(
            "figures.figure",
            text=FIGURE.text_columns,
            layout=FIGURE.layout,
            trade_off=FIGURE.trade_off,
        ),
        caption=FIGURE.caption,
    shell:
        RUN_JOB


rule compared_series:
    """Set a figure's numbers beside the published ones."""
    input:
        estimates=FIGURE.estimates_to_compare,
        published=ROOT / "config/published.csv",
    output:
        "figures/comparison/{figure}.csv",
    log:
        paths.log("compared_series/{figure}"),
    wildcard_constraints:
        figure=one_of(PLAN.published),
    conda:
        "../envs/analysis.yaml"
    params:
        job=job("tables.comparison", labels=FIGURE.labels, selection=FIGURE.selection),
    shell:
        RUN_JOB


use rule figure as compared_figure with:
    input:
        numbers="figures/comparison/{figure}.csv",
    output:
        report(
            "figures/comparison/{figure}.png",
            "captions/compared.rst",
            category=section("Comparison"),
        ),
        multiext("figures/comparison/{figure}", ".pdf", ".svg"),
    log:
        paths.log("compared_figure/{figure}"),


rule comparison:
    """Ours beside the published values, for every figure that needs no download."""
    input:
        expand("figures/comparison/{figure}.pdf", figure=PLAN.compared_figures),
        tables=expand("figures/comparison/{figure}.csv", figure=PLAN.compared_figures),
    output:
        report("figures/comparison.csv", "captions/comparison.rst", category=section("Comparison")),
    log:
        paths.log("comparison"),
    conda:
        "../envs/analysis.yaml"
    params:
        job=job("tables.join"),
    shell:
        RUN_JOB


rule diagnostic_figure:
    """Draw estimates and floors against the number of masks, and the information over pairs."""
    input:
        masks=paths.CONVERGENCE,
        pairs=paths.PAIRS,
    output:
        png=report(
            "figures/diagnostics/{experiment}.png",
            "captions/diagnostics.rst",
            category=section("Diagnostics"),
        ),
        pdf="figures/diagnostics/{experiment}.pdf",
        svg="figures/diagnostics/{experiment}.svg",
        numbers="figures/diagnostics/{experiment}.csv",
    log:
        paths.log("diagnostic_figure/{experiment}"),
    conda:
        "../envs/analysis.yaml"
    params:
        job=job("figures.diagnostics", title=EXPERIMENT.title),
    shell:
        RUN_JOB


rule leak_figure:
    """Draw the pictures that leak the most."""
    input:
        table=paths.LEAKS,
        pool=EXPERIMENT.picture_pool,
    output:
        report(
            "figures/leaks/{experiment}.png", "captions/leaks.rst", category=section("Diagnostics")
        ),
        multiext("figures/leaks/{experiment}", ".pdf", ".svg"),
    log:
        paths.log("leak_figure/{experiment}"),
    conda:
        "../envs/analysis.yaml"
    params:
        job=job(
            "figures.leaks",
            position=lambda wildcards: EXPERIMENT.last_point(wildcards).position,
            title=EXPERIMENT.title,
        ),
    shell:
        RUN_JOB
