rule audit:
    """Attack one store's runs, to tell which examples each was trained on."""
    input:
        store=lambda w: get_point(w).scored_store,
        changed=changes("audit"),
    output:
        row="results/audits/{experiment}/{point}.csv",
        text="results/audits/{experiment}/{point}.txt",
        roc="results/audits/{experiment}/roc/{point}.csv",
    log:
        "results/logs/audit/{experiment}/{point}.log",
    conda:
        "../envs/analysis.yaml"
    resources:
        **CLUSTER.for_cpu(minutes=30, mem_mb=3000, per_input_mb=20),
    params:
        *code("jobs/estimates.py"),
        position=lambda w: get_point(w).position,
        run=runner("audit"),
    shell:
        "{params.run:q} jobs/estimates.py:audit --store {input.store:q} --output {output.row}"
        " --text {output.text} --roc {output.roc} 2> {log}"


rule audit_examples:
    """Each example's risk, with its place in the data. Only this part of an audit needs the data."""
    input:
        store=lambda w: get_point(w).scored_store,
        pool=lambda w: get_point(w).pool_files,
        changed=changes("audit_examples"),
    output:
        "results/audits/{experiment}/examples/{point}.csv",
    log:
        "results/logs/audit_examples/{experiment}/{point}.log",
    conda:
        "../envs/analysis.yaml"
    resources:
        **CLUSTER.for_cpu(minutes=30, mem_mb=3000, per_input_mb=20),
    params:
        *code("jobs/estimates.py"),
        run=runner("audit_examples"),
    shell:
        "{params.run:q} jobs/estimates.py:audit_examples --store {input.store:q} --pool {input.pool}"
        " --output {output} 2> {log}"


use rule bounds_table as audit_table with:
    input:
        tables=for_each_point("results/audits/{experiment}/{point}.csv"),
        changed=changes("audit_table"),
    output:
        report("results/audits/{experiment}.csv", "captions/audit.rst", section("Tables")),
    log:
        "results/logs/audit_table/{experiment}.log",


use rule bounds_table as roc_series with:
    input:
        tables=for_each_point("results/audits/{experiment}/roc/{point}.csv"),
        changed=changes("roc_series"),
    output:
        "figures/roc/{experiment}.csv",
    log:
        "results/logs/roc_series/{experiment}.log",


rule roc_figure:
    """Draw the attack's ROC curve for each store of an experiment."""
    input:
        curves=for_each_point("results/audits/{experiment}/roc/{point}.csv"),
        numbers="figures/roc/{experiment}.csv",
        style=PLAN.style_files(),
        changed=changes("roc_figure"),
    output:
        report("figures/roc/{experiment}.png", "captions/roc.rst", section("Figures")),
        multiext("figures/roc/{experiment}", ".pdf", ".svg"),
    log:
        "results/logs/roc_figure/{experiment}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        *code("jobs/figures.py"),
        names=inert(lambda w: lookups.legend_names(get_points(w))),
        layout=inert(lambda w: lookups.roc_layout(get_points(w)).plain()),
        run=runner("roc_figure"),
    shell:
        "{params.run:q} jobs/figures.py:roc --curves {input.curves} --style {input.style:q}"
        " --output {output} 2> {log}"
