"""`vcctl jobflow` and `vcctl jobtemplate`, which have the same commands."""

from typing import TYPE_CHECKING, Annotated

import typer

from lahar_cli.options import Format, Target
from lahar_cli.vcctl.options import (
    DEFAULT_NAMESPACE,
    AllNamespaces,
    Kubeconfig,
    Master,
    Name,
    Namespace,
    failing_as,
    required,
)

if TYPE_CHECKING:
    from lahar_api.kinds import Kind
    from lahar_api.meta import Object

File = Annotated[str, typer.Option("--file", "-f", help="A manifest, with one document or several.")]


def commands_for(kind_name: str) -> typer.Typer:
    noun = kind_name.lower()
    app = typer.Typer(help=f"Create, show and delete {kind_name}s.", rich_markup_mode=None, no_args_is_help=True)

    def kind() -> "Kind[Object]":
        from lahar_api.kinds import JOB_FLOW, JOB_TEMPLATE

        return JOB_FLOW if kind_name == JOB_FLOW.name else JOB_TEMPLATE

    @app.command(help=f"Create the {kind_name}s in a file.")
    def create(file: File = "", kubeconfig: Kubeconfig = None, master: Master = None) -> None:
        from lahar_cli.connection import run
        from lahar_cli.vcctl.work import create_from_file

        with failing_as(f"create {noun}"):
            file = required(file, "--file")
            target = Target(kubeconfig, None, DEFAULT_NAMESPACE, server=master)
            run(target, lambda connection: create_from_file(connection, kind(), file))

    @app.command("list", help=f"List {kind_name}s.")
    def list_all(
        namespace: Namespace = DEFAULT_NAMESPACE,
        all_namespaces: AllNamespaces = False,
        kubeconfig: Kubeconfig = None,
        master: Master = None,
    ) -> None:
        from lahar_cli.connection import run
        from lahar_cli.vcctl.tables import flow_table

        with failing_as(f"list {noun}"):
            target = Target(kubeconfig, None, namespace, all_namespaces, master)
            print(flow_table(run(target, lambda connection: connection.all(kind()))))

    @app.command(help=f"Show one {kind_name}.")
    def get(
        name: Name = "", namespace: Namespace = DEFAULT_NAMESPACE, kubeconfig: Kubeconfig = None, master: Master = None
    ) -> None:
        from lahar_cli.connection import run
        from lahar_cli.vcctl.tables import flow_table

        with failing_as(f"get {noun}"):
            name, target = required(name, "--name"), Target(kubeconfig, None, namespace, server=master)
            print(flow_table([run(target, lambda connection: connection.require(kind(), name))]))

    @app.command(help=f"Print one {kind_name} whole, or all of them.")
    def describe(
        name: Name = "",
        namespace: Namespace = DEFAULT_NAMESPACE,
        form: Annotated[Format, typer.Option("--format", "-o", help="How to print it.")] = Format.YAML,
        kubeconfig: Kubeconfig = None,
        master: Master = None,
    ) -> None:
        from lahar_cli.connection import run
        from lahar_cli.vcctl.work import print_whole

        with failing_as(f"describe {noun}"):
            run(Target(kubeconfig, None, namespace, server=master), lambda each: print_whole(each, kind(), name, form))

    @app.command(help=f"Delete a {kind_name}, or those in a file.")
    def delete(
        name: Name = "",
        namespace: Namespace = DEFAULT_NAMESPACE,
        file: File = "",
        kubeconfig: Kubeconfig = None,
        master: Master = None,
    ) -> None:
        from lahar_cli.connection import run
        from lahar_cli.vcctl.work import delete_from_file, delete_named

        with failing_as(f"delete {noun}"):
            target = Target(kubeconfig, None, namespace, server=master)
            if file:
                run(target, lambda connection: delete_from_file(connection, kind(), file))
            else:
                name = required(name, "--name or --file")
                run(target, lambda connection: delete_named(connection, kind(), name))
                print(f"Deleted {kind_name}: {namespace}/{name}")

    return app
