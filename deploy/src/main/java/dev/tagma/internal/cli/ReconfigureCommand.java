package dev.tagma.internal.cli;

import dev.tagma.internal.admin.Proposal;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.epoch.Draft;
import dev.tagma.internal.server.ReplicaCard;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(
    name = "reconfigure",
    description =
        "Changes the protocol, f, the trusted counters, the service or its budget, and keeps the data.")
final class ReconfigureCommand extends ChangeCommand {
  @Mixin
  private OtherProtocolOption protocol = new OtherProtocolOption();

  @Mixin
  private ShapeOptions shape = new ShapeOptions();

  @Mixin
  private BudgetOptions budget = new BudgetOptions();

  @Override
  void propose(Proposal proposal, ClientFolder admin) {
    Draft draft = proposal.draft();
    Cluster old = draft.old();
    budget.applyTo(draft);
    int f = shape.f(old.f());
    draft.reshape(protocol.or(old), f, shape.witnesses(protocol.or(old), f, old.witnesses()));
    for (ReplicaCard card : shape.members.read()) {
      card.counter()
          .ifPresent(pin -> shape.usig.checkMember(pin.backend(), card.id() + "'s new counter"));
      proposal.seat(card);
    }
    proposal.useWishes();
    shape
        .usig
        .given()
        .ifPresent(backend -> draft.replicas().forEach(replica -> proposal.use(replica, backend)));
    shape.form().ifPresent(proposal::use);
    if (shape.service().isPresent() || shape.jar().isPresent()) {
      proposal.run(shape.service(), shape.jar());
    }
  }
}
