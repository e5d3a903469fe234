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
    """Take a figure's numbers from the bounds tables of its stores."""
    input:
        plug_in=lambda wildcards: FIGURE.planned(wildcards).tables("bounds"),
        corrected=lambda wildcards: FIGURE.planned(wildcards).tables("corrected"),
        audits=lambda wildcards: FIGURE.planned(wildcards).audits,
        joined=lambda wildcards: FIGURE.planned(wildcards).joined_tables,
        recipe=recipe("series"),
    output:
        "figures/{figure}.csv",
    log:
        paths.log("series/{figure}"),
    wildcard_constraints:
        figure=one_of(name for name in PLAN.figures if name not in PLAN.trade_offs),
    conda:
        "../envs/analysis.yaml"
    params:
        program=program("select_series.py"),
        selection=FIGURE.selection,
        labels=FIGURE.labels,
        code=code("select_series.py"),
    shell:
        "{params.program:q} --plug-in {input.plug_in:q} --corrected {input.corrected:q}"
        " --audits {input.audits:q} --labels {params.labels:q} --selection {params.selection:q}"
        " --output {output:q} 2> {log:q}"


use rule series as latex_table with:
    input:
        plug_in=lambda wildcards: FIGURE.planned(wildcards).tables("bounds"),
        corrected=lambda wildcards: FIGURE.planned(wildcards).tables("corrected"),
        audits=lambda wildcards: FIGURE.planned(wildcards).audits,
        joined=lambda wildcards: FIGURE.planned(wildcards).joined_tables,
        recipe=recipe("latex_table"),
    output:
        "figures/{figure}.tex",
    log:
        paths.log("latex_table/{figure}"),
    params:
        program=program("write_latex.py"),
        selection=FIGURE.selection,
        labels=FIGURE.labels,
        code=code("write_latex.py"),


rule figure:
    """Draw a figure."""
    input:
        numbers="figures/{figure}.csv",
        recipe=recipe("figure"),
    output:
        report("figures/{figure}.png", "captions/figure.rst", category="Figures"),
        multiext("figures/{figure}", ".pdf", ".svg"),
    log:
        paths.log("figure/{figure}"),
    conda:
        "../envs/analysis.yaml"
    params:
        program=program("draw_figure.py"),
        layout=lambda wildcards: FIGURE.layout(wildcards).to_json(),
        trade_off=FIGURE.trade_off,
        caption=FIGURE.caption,
        code=code("draw_figure.py"),
    shell:
        "{params.program:q} --numbers {input.numbers:q} --layout {params.layout:q}"
        " --trade-off {params.trade_off:q} --output {output:q} 2> {log:q}"


rule compared_series:
    """Set a figure's numbers beside the published ones."""
    input:
        table=FIGURE.table,
        published=ROOT / "config/published.csv",
        recipe=recipe("compared_series"),
    output:
        "figures/comparison/{figure}.csv",
    log:
        paths.log("compared_series/{figure}"),
    wildcard_constraints:
        figure=one_of(PLAN.published),
    conda:
        "../envs/analysis.yaml"
    params:
        program=program("compare_series.py"),
        selection=FIGURE.selection,
        code=code("compare_series.py"),
    shell:
        "{params.program:q} --table {input.table:q}"
        " --published {input.published:q} --selection {params.selection:q}"
        " --output {output:q} 2> {log:q}"


use rule figure as compared_figure with:
    input:
        numbers="figures/comparison/{figure}.csv",
        recipe=recipe("compared_figure"),
    output:
        report("figures/comparison/{figure}.png", "captions/compared.rst", category="Comparison"),
        multiext("figures/comparison/{figure}", ".pdf", ".svg"),
    log:
        paths.log("compared_figure/{figure}"),


rule comparison:
    """Ours beside the published values, for every figure that needs no download."""
    input:
        tables=expand("figures/comparison/{figure}.csv", figure=PLAN.compared_figures),
        figures=expand("figures/comparison/{figure}.pdf", figure=PLAN.compared_figures),
        recipe=recipe("comparison"),
    output:
        report("figures/comparison.csv", "captions/comparison.rst", category="Comparison"),
    log:
        paths.log("comparison"),
    conda:
        "../envs/analysis.yaml"
    params:
        program=program("join_tables.py"),
        code=code("join_tables.py"),
    shell:
        "{params.program:q} --tables {input.tables:q} --output {output:q} 2> {log:q}"


rule diagnostic_figure:
    """Draw estimates and floors against the number of masks, and the information over pairs."""
    input:
        masks=paths.CONVERGENCE,
        pairs=paths.PAIRS,
        recipe=recipe("diagnostic_figure"),
    output:
        png=report(
            "figures/diagnostics/{experiment}.png",
            "captions/diagnostics.rst",
            category="Diagnostics",
        ),
        pdf="figures/diagnostics/{experiment}.pdf",
        svg="figures/diagnostics/{experiment}.svg",
        numbers="figures/diagnostics/{experiment}.csv",
    log:
        paths.log("diagnostic_figure/{experiment}"),
    conda:
        "../envs/analysis.yaml"
    params:
        program=program("draw_diagnostics.py"),
        title=EXPERIMENT.last_point_title,
        code=code("draw_diagnostics.py"),
    shell:
        "{params.program:q} --masks {input.masks:q} --pairs {input.pairs:q}"
        " --title {params.title:q} --numbers {output.numbers:q}"
        " --output {output.png:q} {output.pdf:q} {output.svg:q} 2> {log:q}"


rule leak_figure:
    """Draw the pictures that leak the most."""
    input:
        table=paths.LEAKS,
        pool=EXPERIMENT.picture_pool,
        recipe=recipe("leak_figure"),
    output:
        report("figures/leaks/{experiment}.png", "captions/leaks.rst", category="Diagnostics"),
        multiext("figures/leaks/{experiment}", ".pdf", ".svg"),
    log:
        paths.log("leak_figure/{experiment}"),
    conda:
        "../envs/analysis.yaml"
    params:
        program=program("draw_leaks.py"),
        position=lambda wildcards: as_json(EXPERIMENT.last_point(wildcards).position),
        title=EXPERIMENT.last_point_title,
        code=code("draw_leaks.py"),
    shell:
        "{params.program:q} --table {input.table:q} --pool {input.pool:q}"
        " --position {params.position:q} --title {params.title:q} --output {output:q} 2> {log:q}"
