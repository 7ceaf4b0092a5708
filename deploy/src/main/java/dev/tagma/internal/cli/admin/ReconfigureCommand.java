package dev.tagma.internal.cli.admin;

import dev.tagma.internal.admin.ReconfigurationPlan;
import dev.tagma.internal.cli.option.ApprovalOptions;
import dev.tagma.internal.cli.option.CallBudgetOptions;
import dev.tagma.internal.cli.option.ClusterConfigOptions;
import dev.tagma.internal.cli.option.OptionalProtocolOption;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.epoch.ConfigBuilder;
import dev.tagma.internal.server.setup.ReplicaPublicKeyFile;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

/**
 * The {@code tagma admin reconfigure} command, which changes a running cluster's protocol, size,
 * trusted counters, service, call budget or threshold.
 */
@Command(
    name = "reconfigure",
    description =
        "Changes the protocol, f, the trusted counters, the service, its budget or the approvals, and keeps the data.")
final class ReconfigureCommand extends ConfigChangeCommand {
  @Mixin
  private OptionalProtocolOption protocol = new OptionalProtocolOption();

  @Mixin
  private ClusterConfigOptions config = new ClusterConfigOptions();

  @Mixin
  private CallBudgetOptions budget = new CallBudgetOptions();

  @Mixin
  private ApprovalOptions approvals = new ApprovalOptions();

  @Override
  String unchangedMessage(ClusterConfig cluster) {
    return super.unchangedMessage(cluster)
        + " To apply an edited usig.backend of a replica on its own host, run 'tagma switch-counter' there.";
  }

  @Override
  void planChange(ReconfigurationPlan plan, ClientFolder admin) {
    ConfigBuilder builder = plan.configBuilder();
    ClusterConfig old = builder.old();
    budget.applyTo(builder);
    approvals.applyTo(builder);
    int f = config.f(old.f());
    builder.setProtocol(
        protocol.orProtocolOf(old),
        f,
        config.witnesses(protocol.orProtocolOf(old), f, old.witnesses()));
    for (ReplicaPublicKeyFile keyFile : config.members.read()) {
      keyFile
          .counter()
          .ifPresent(
              pin -> config.usig.checkMember(pin.backend(), keyFile.id() + "'s new counter"));
      plan.useKeyFile(keyFile);
    }
    plan.requestBackendsFromSettings();
    config
        .usig
        .given()
        .ifPresent(backend ->
            builder.replicas().forEach(replica -> plan.requestCounter(replica, backend)));
    config.form().ifPresent(plan::requestCounter);
    if (config.service().isPresent() || config.jar().isPresent()) {
      plan.setService(config.service(), config.jar());
    }
  }
}
