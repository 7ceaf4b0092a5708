package dev.tagma.internal.cli.admin;

import dev.tagma.Caller;
import dev.tagma.internal.admin.ReconfigurationPlan;
import dev.tagma.internal.cli.option.ApprovalOptions;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.error.ConfigException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The {@code tagma admin set-client} command, which changes a client's role or key prefixes. */
@Command(
    name = "set-client",
    description = "Changes a client's role, or the keys that it may reach.")
final class SetClientCommand extends ConfigChangeCommand {
  @Parameters(paramLabel = "NAME", description = "The client's name.")
  private String name = "";

  @Option(
      names = "--role",
      paramLabel = "R",
      description = "admin, read-write, read-only or backup.")
  private Caller.@Nullable Role role;

  @Mixin
  private KeyPrefixOption prefixes = new KeyPrefixOption();

  @Option(names = "--no-prefixes", description = "Removes the client's key prefixes.")
  private boolean noPrefixes;

  @Mixin
  private ApprovalOptions approvals = new ApprovalOptions();

  @Override
  void planChange(ReconfigurationPlan plan, ClientFolder admin) {
    ConfigException.require(
        role != null || prefixes.isGiven() || noPrefixes, "give --role, --prefix or --no-prefixes");
    ConfigException.require(
        !prefixes.isGiven() || !noPrefixes, "choose one of --prefix and --no-prefixes");
    ClusterConfig old = plan.configBuilder().old();
    ClusterConfig.Client before = RevokeClientCommand.find(old, ClientId.parse(name));
    ClusterConfig.Client after = new ClusterConfig.Client(
        before.id(),
        Objects.requireNonNullElse(role, before.role()),
        before.keys(),
        before.keyPrefixes());
    plan.configBuilder()
        .putClient(prefixes.isGiven() || noPrefixes ? prefixes.applyTo(after, old) : after);
    approvals.applyTo(plan.configBuilder());
  }
}
