rule plan:
    """Print the runs done and left for each experiment, with a rough time, and unused runs."""
    log:
        "results/logs/plan.log",
    localrule: True
    run:
        print_plan(PLAN, FCMI.is_kept)


rule plan_own:
    """The same, without the built-in experiments."""
    log:
        "results/logs/plan.log",
    localrule: True
    run:
        print_plan(PLAN, FCMI.is_kept, own_only=True)


rule provenance:
    """Trace a figure to its settings, seeds, data, code, versions and devices."""
    input:
        files=multiext("figures/{figure}", ".csv", ".pdf", ".png", ".svg"),
        stores=lambda w: [point.store for point in get_figure(w).points],
        changed=changes("provenance"),
    output:
        report("figures/{figure}.provenance.json", "captions/provenance.rst", section("Provenance")),
    log:
        "results/logs/provenance/{figure}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        *code("jobs/tracing.py"),
        origin=inert(lambda w: lookups.origin(PLAN, w.figure)),
        runs=lambda w: [lookups.shown_folder(point) for point in get_figure(w).points],
        run=runner("provenance"),
    shell:
        "{params.run:q} jobs/tracing.py:provenance --files {input.files} --stores {input.stores:q}"
        " --output {output} 2> {log}"


rule graph:
    """Write the rule graph or the job graph, of all figures or of one. It asks this very Snakemake."""
    input:
        changed=changes("graph"),
    output:
        r"figures/graphs/{kind,rules|jobs}{of,(/[\w-]+)?}.dot",
    log:
        "results/logs/graph/{kind}{of}.log",
    localrule: True
    conda:
        "../envs/graphviz.yaml"
    params:
        dag=lambda w: lookups.dag_fingerprint(PLAN, ROOT / "rules"),
        target=lambda w: f"figures{w.of}.pdf" if w.of else "all_figures",
        run=runner("graph", in_own_env=False, config=FCMI.config),
    shell:
        "{params.run:q} jobs/tracing.py:graph --kind {wildcards.kind} --output {output} 2> {log}"


rule graph_picture:
    """Lay a graph out. Needs Graphviz."""
    input:
        graph="figures/graphs/{graph}.dot",
        changed=changes("graph_picture"),
    output:
        "figures/graphs/{graph}.{format,svg|pdf|png}",
    log:
        "results/logs/graph_picture/{graph}.{format}.log",
    localrule: True
    conda:
        "../envs/graphviz.yaml"
    params:
        run=runner("graph_picture", in_own_env=False),
    shell:
        "{params.run:q} jobs/tracing.py:graph_picture --graph {input.graph:q} --output {output:q}"
        " 2> {log:q}"


# Its copies are no outputs, so that a rule of yours can read them without making them again.
rule reproduction:
    """Copy the papers' figures, their provenance and their stores to results/reproduction."""
    input:
        originals=lambda w: list(PLAN.reproduced_files.values()),
    log:
        "results/logs/reproduction.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        run=runner("reproduction", copies=lambda w: PLAN.reproduced_files),
    shell:
        "{params.run:q} jobs/tracing.py:keep 2> {log}"


rule stored_figures:
    """Every figure whose stores exist already."""
    input:
        lambda w: expand("figures/{figure}.pdf", figure=PLAN.stored_figures),
