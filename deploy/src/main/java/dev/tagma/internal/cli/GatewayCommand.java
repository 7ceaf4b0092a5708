package dev.tagma.internal.cli;

import picocli.CommandLine.Command;

@Command(
    name = "gateway",
    description = "Serves a cluster to unmodified clients, which it trusts.",
    subcommands = {RedisGatewayCommand.class, NfsGatewayCommand.class})
final class GatewayCommand {}
