package dev.tagma.internal.cli;

import dev.tagma.internal.admin.Proposal;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.server.ClientCard;
import dev.tagma.internal.server.ReplicaCard;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "rotate-keys",
    description =
        "Gives replicas or clients new keys. Unless some are named, it makes new ones for all replicas.")
final class RotateKeysCommand extends ChangeCommand {
  @Parameters(paramLabel = "I", description = "Replicas whose folders are beside the admin's.")
  private List<Integer> ids = new ArrayList<>();

  @Option(names = "--counters", description = "Gives those new trusted counters too.")
  private boolean counters;

  @Mixin
  private MembersOption members = new MembersOption();

  @Option(
      names = "--clients",
      split = ",",
      paramLabel = "FILE",
      description = "What 'tagma keygen' printed in clients' folders.")
  private List<Path> clients = new ArrayList<>();

  @Override
  void propose(Proposal proposal, ClientFolder admin) {
    Cluster old = proposal.draft().old();
    List<ReplicaCard> cards = members.read();
    cards.forEach(proposal::seat);
    for (Path file : clients) {
      ClientCard card = ClientCard.read(file);
      proposal.draft().admit(card.as(RevokeClientCommand.find(old, card.id()).role()));
    }
    List<ReplicaId> here = ids.isEmpty() && cards.isEmpty() && clients.isEmpty()
        ? old.replicas()
        : ids.stream()
            .map(id -> new ReplicaId(Main.inRange("a replica's id", id, 0, old.size() - 1)))
            .toList();
    here.forEach(replica -> proposal.rotate(replica, counters));
  }
}
