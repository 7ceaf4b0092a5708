package dev.tagma.internal.cli.gateway;

import picocli.CommandLine.Command;

/** The {@code tagma gateway} group of commands. */
@Command(
    name = "gateway",
    description =
        "Serves a cluster to unmodified clients, by default only those of this user and root.",
    subcommands = {RedisGatewayCommand.class, NfsGatewayCommand.class})
public final class GatewayCommands {}
