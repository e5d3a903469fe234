# Each of these takes a few seconds, less than a cluster would take to queue it.


rule series:
    """Take a figure's numbers from the estimates and audits of its stores."""
    input:
        estimates=lambda w: get_figure(w).estimates(get_figure(w).curves),
        audits=lambda w: get_figure(w).audits,
        given=lambda w: get_figure(w).given_files,
        changed=changes("series"),
    output:
        "figures/{figure}.csv",
    log:
        "results/logs/series/{figure}.log",
    wildcard_constraints:
        figure=one_of(name for name in PLAN.figures if name not in PLAN.trade_offs),
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        *code("jobs/tables.py"),
        labels=lambda w: get_figure(w).facets.labels,
        selection=lambda w: get_figure(w).selection.plain(),
        run=runner("series"),
    shell:
        "{params.run:q} jobs/tables.py:series --estimates {input.estimates} --audits {input.audits}"
        " --given {input.given:q} --output {output} 2> {log}"


rule latex_table:
    """Set a figure's numbers as a LaTeX table."""
    input:
        numbers="figures/{figure}.csv",
        changed=changes("latex_table"),
    output:
        "figures/{figure}.tex",
    log:
        "results/logs/latex_table/{figure}.log",
    wildcard_constraints:
        figure=one_of(name for name in PLAN.figures if name not in PLAN.trade_offs),
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        *code("jobs/tables.py"),
        text=lambda w: get_figure(w).text_columns,
        table=lambda w: get_figure(w).table.plain(),
        run=runner("latex_table"),
    shell:
        "{params.run:q} jobs/tables.py:latex --numbers {input.numbers} --output {output} 2> {log}"


rule figure:
    """Draw a figure."""
    input:
        numbers="figures/{figure}.csv",
        style=lambda w: PLAN.style_files(w.figure),
        changed=changes("figure"),
    output:
        report("figures/{figure}.png", "captions/figure.rst", section("Figures")),
        multiext("figures/{figure}", ".pdf", ".svg"),
    log:
        "results/logs/figure/{figure}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        *code("jobs/figures.py"),
        layout=inert(lambda w: get_figure(w).layout.plain()),
        text=inert(lambda w: get_figure(w).text_columns),
        trade_off=inert(lambda w: get_figure(w).trade_off),
        caption=lambda w, output: escaped_caption(get_figure(w).layout, get_figure(w).reading),
        run=runner("figure"),
    shell:
        "{params.run:q} jobs/figures.py:figure --numbers {input.numbers} --style {input.style:q}"
        " --output {output} 2> {log}"


rule compared_series:
    """Set a figure's numbers beside the published ones, which are in config/published.csv."""
    input:
        estimates=lambda w: get_figure(w).estimates(PLAN.published[w.figure]),
        changed=changes("compared_series"),
    output:
        "figures/comparison/{figure}.csv",
    log:
        "results/logs/compared_series/{figure}.log",
    wildcard_constraints:
        figure=one_of(PLAN.published),
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        *code("jobs/tables.py", ROOT / "config/published.csv"),
        labels=lambda w: get_figure(w).facets.labels,
        selection=lambda w: get_figure(w).selection.plain(),
        run=runner("compared_series", published=str(ROOT / "config/published.csv")),
    shell:
        "{params.run:q} jobs/tables.py:comparison --estimates {input.estimates} --output {output}"
        " 2> {log}"


use rule figure as compared_figure with:
    input:
        numbers="figures/comparison/{figure}.csv",
        style=lambda w: PLAN.style_files(w.figure),
        changed=changes("compared_figure"),
    output:
        report("figures/comparison/{figure}.png", "captions/compared.rst", section("Comparison")),
        multiext("figures/comparison/{figure}", ".pdf", ".svg"),
    log:
        "results/logs/compared_figure/{figure}.log",


# Ours beside the published values, for every figure that needs no download.
use rule bounds_table as comparison with:
    input:
        figures=expand("figures/comparison/{figure}.pdf", figure=PLAN.compared_figures),
        tables=expand("figures/comparison/{figure}.csv", figure=PLAN.compared_figures),
        changed=changes("comparison"),
    output:
        report("figures/comparison.csv", "captions/comparison.rst", section("Comparison")),
    log:
        "results/logs/comparison.log",


rule diagnostic_figure:
    """Draw estimates and floors against the number of masks, and the information over pairs."""
    input:
        masks="results/diagnostics/{experiment}/masks.csv",
        pairs="results/diagnostics/{experiment}/pairs.csv",
        style=PLAN.style_files(),
        changed=changes("diagnostic_figure"),
    output:
        png=report(
            "figures/diagnostics/{experiment}.png",
            "captions/diagnostics.rst",
            section("Diagnostics"),
        ),
        pdf="figures/diagnostics/{experiment}.pdf",
        svg="figures/diagnostics/{experiment}.svg",
        numbers="figures/diagnostics/{experiment}.csv",
    log:
        "results/logs/diagnostic_figure/{experiment}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        *code("jobs/figures.py"),
        title=inert(lambda w: get_point(w).title),
        run=runner("diagnostic_figure"),
    shell:
        "{params.run:q} jobs/figures.py:diagnostics --masks {input.masks} --pairs {input.pairs}"
        " --style {input.style:q} --output {output.png} {output.pdf} {output.svg}"
        " --numbers {output.numbers} 2> {log}"


rule leak_figure:
    """Draw the pictures that leak the most."""
    input:
        table="results/leaks/{experiment}.csv",
        pool=lambda w: lookups.pool_of_pictures(get_point(w)),
        style=PLAN.style_files(),
        changed=changes("leak_figure"),
    output:
        report("figures/leaks/{experiment}.png", "captions/leaks.rst", section("Diagnostics")),
        multiext("figures/leaks/{experiment}", ".pdf", ".svg"),
    log:
        "results/logs/leak_figure/{experiment}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        *code("jobs/figures.py"),
        position=inert(lambda w: get_point(w).position),
        title=inert(lambda w: get_point(w).title),
        run=runner("leak_figure"),
    shell:
        "{params.run:q} jobs/figures.py:leaks --table {input.table} --pool {input.pool}"
        " --style {input.style:q} --output {output} 2> {log}"
