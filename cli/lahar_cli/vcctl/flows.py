"""`vcctl jobflow` and `vcctl jobtemplate`, which have the same commands."""

from typing import TYPE_CHECKING, Annotated

import typer

from lahar_cli.invocation import command_group
from lahar_cli.options import Format
from lahar_cli.vcctl.options import (
    DEFAULT_NAMESPACE,
    AllNamespaces,
    Kubeconfig,
    Master,
    Name,
    Namespace,
    required,
    target_of,
)

if TYPE_CHECKING:
    from lahar_api.kinds import Kind
    from lahar_api.meta import Object

File = Annotated[str, typer.Option("--file", "-f", help="A manifest, with one document or several.")]


def commands_for(kind_name: str) -> typer.Typer:
    app = command_group(kind_name.lower(), f"Create, show and delete {kind_name}s.")

    def kind() -> "Kind[Object]":
        from lahar_api.kinds import JOB_FLOW, JOB_TEMPLATE

        return JOB_FLOW if kind_name == JOB_FLOW.name else JOB_TEMPLATE

    @app.command(help=f"Create the {kind_name}s in a file.")
    def create(file: File = "", kubeconfig: Kubeconfig = None, master: Master = None) -> None:
        from lahar_cli.vcctl.actions import create_from_file

        file = required(file, "--file")
        target = target_of(kubeconfig, master)
        target.run(create_from_file, kind(), file)

    @app.command("list", help=f"List {kind_name}s.")
    def list_all(
        namespace: Namespace = DEFAULT_NAMESPACE,
        all_namespaces: AllNamespaces = False,
        kubeconfig: Kubeconfig = None,
        master: Master = None,
    ) -> None:
        from lahar_cli.vcctl.tables import flow_table

        target = target_of(kubeconfig, master, namespace, all_namespaces)
        print(flow_table(target.run(lambda connection: connection.all(kind()))))

    @app.command(help=f"Show one {kind_name}.")
    def get(
        name: Name = "", namespace: Namespace = DEFAULT_NAMESPACE, kubeconfig: Kubeconfig = None, master: Master = None
    ) -> None:
        from lahar_cli.vcctl.tables import flow_table

        name, target = required(name, "--name"), target_of(kubeconfig, master, namespace)
        print(flow_table([target.run(lambda connection: connection.require(kind(), name))]))

    @app.command(help=f"Print one {kind_name} whole, or all of them.")
    def describe(
        name: Name = "",
        namespace: Namespace = DEFAULT_NAMESPACE,
        form: Annotated[Format, typer.Option("--format", "-o", help="How to print it.")] = Format.YAML,
        kubeconfig: Kubeconfig = None,
        master: Master = None,
    ) -> None:
        from lahar_cli.vcctl.actions import print_whole

        target_of(kubeconfig, master, namespace).run(print_whole, kind(), name, form)

    @app.command(help=f"Delete a {kind_name}, or those in a file.")
    def delete(
        name: Name = "",
        namespace: Namespace = DEFAULT_NAMESPACE,
        file: File = "",
        kubeconfig: Kubeconfig = None,
        master: Master = None,
    ) -> None:
        from lahar_cli.vcctl.actions import delete_from_file, delete_named

        target = target_of(kubeconfig, master, namespace)
        if file:
            target.run(delete_from_file, kind(), file)
        else:
            name = required(name, "--name or --file")
            target.run(delete_named, kind(), name)
            print(f"Deleted {kind_name}: {namespace}/{name}")

    return app
