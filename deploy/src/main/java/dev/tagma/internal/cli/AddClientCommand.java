package dev.tagma.internal.cli;

import dev.tagma.Caller;
import dev.tagma.internal.admin.Proposal;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.server.ClientCard;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "add-client",
    description = "Admits a client, and makes its folder unless it has made its own keys.")
final class AddClientCommand extends ChangeCommand {
  @Parameters(
      paramLabel = "NAME",
      arity = "0..1",
      description = "The name of a client whose keys are to be made here.")
  private @Nullable String name;

  @Option(
      names = "--out",
      paramLabel = "FOLDER",
      description = "That client's folder (default: NAME, beside the admin's).")
  private @Nullable Path out;

  @Option(
      names = "--clients",
      split = ",",
      paramLabel = "FILE",
      description = "What 'tagma keygen' printed for clients.")
  private List<Path> cards = new ArrayList<>();

  @Option(
      names = "--role",
      paramLabel = "R",
      description = "admin, read-write (the default) or read-only.")
  private Caller.Role role = Caller.Role.READ_WRITE;

  @Override
  void propose(Proposal proposal, ClientFolder admin) throws IOException {
    ConfigException.require(
        name != null || !cards.isEmpty(), "give the client's name, or --clients");
    ConfigException.require(
        name != null || out == null, "--out is for a client that is given by name");
    Set<ClientId> taken = new HashSet<>(proposal.draft().old().clients().keySet());
    for (Path file : cards) {
      ClientCard card = ClientCard.read(file);
      claim(taken, card.id());
      proposal.draft().admit(card.as(role));
    }
    if (name != null) {
      ClientId id = claim(taken, ClientId.parse(name));
      out = Objects.requireNonNullElse(
          out, admin.path().resolve("..").resolve(id.name()).normalize());
      proposal.draft().admit(proposal.outfitter().client(out, id).as(role));
    }
  }

  @Override
  void conclude(Epochs epochs) throws IOException {
    if (out != null) {
      EpochFolder.write(out, role == Caller.Role.ADMIN ? epochs : Epochs.of(epochs.current()));
      System.out.println("The client's folder is " + out + ".");
    }
    if (!cards.isEmpty()) {
      System.out.println(
          "Copy " + ClusterFile.NAME + " from the admin's folder into each new client's.");
    }
  }

  private static ClientId claim(Set<ClientId> taken, ClientId id) {
    ConfigException.require(
        taken.add(id),
        "there is a " + id + " already; choose another name, or revoke that one first");
    return id;
  }
}
