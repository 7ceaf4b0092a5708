package dev.tagma.internal.cli.admin;

import dev.tagma.Caller;
import dev.tagma.internal.admin.ReconfigurationPlan;
import dev.tagma.internal.cli.option.ApprovalOptions;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.server.setup.ClientPublicKeyFile;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/**
 * The {@code tagma admin add-client} command, which adds clients to the configuration. It takes
 * their public-key files, or makes a new client's keys and folder itself.
 */
@Command(
    name = "add-client",
    description = "Admits a client, and makes its folder unless it has made its own keys.")
final class AddClientCommand extends ConfigChangeCommand {
  @Parameters(
      paramLabel = "NAME",
      arity = "0..1",
      description = "The name of a client whose keys are to be made here.")
  private @Nullable String name;

  @Option(
      names = "--out",
      paramLabel = "FOLDER",
      description = "The new client's folder (default: NAME, beside the admin's).")
  private @Nullable Path out;

  @Option(
      names = "--clients",
      split = ",",
      paramLabel = "FILE",
      description = "The public-key files that 'tagma keygen' printed for the clients.")
  private List<Path> keyFiles = new ArrayList<>();

  @Option(
      names = "--role",
      paramLabel = "R",
      description = "admin, read-write (the default), read-only or backup.")
  private Caller.Role role = Caller.Role.READ_WRITE;

  @Mixin
  private KeyPrefixOption prefixes = new KeyPrefixOption();

  @Mixin
  private ApprovalOptions approvals = new ApprovalOptions();

  @Override
  void planChange(ReconfigurationPlan plan, ClientFolder admin) throws IOException {
    ConfigException.require(
        name != null || !keyFiles.isEmpty(), "give the client's name, or --clients");
    ConfigException.require(
        name != null || out == null, "--out is for a client that is given by name");
    approvals.applyTo(plan.configBuilder());
    ClusterConfig old = plan.configBuilder().old();
    Set<ClientId> usedIds = new HashSet<>(old.clients().keySet());
    for (Path file : keyFiles) {
      ClientPublicKeyFile keyFile = ClientPublicKeyFile.read(file);
      reserveId(usedIds, keyFile.id());
      plan.configBuilder().putClient(prefixes.applyTo(keyFile.withRole(role), old));
    }
    if (name != null) {
      ClientId id = reserveId(usedIds, ClientId.parse(name));
      out = Objects.requireNonNullElse(out, defaultFolder(admin, id));
      plan.configBuilder()
          .putClient(
              prefixes.applyTo(plan.provisioner().createClient(out, id).withRole(role), old));
    }
  }

  @Override
  void onEpochBegun(EpochChain epochs) throws IOException {
    if (out != null) {
      completeFolder(out, role, epochs);
    }
    if (!keyFiles.isEmpty()) {
      System.out.println(
          "Copy " + ClusterFile.NAME + " from the admin's folder into each new client's.");
    }
  }

  @Override
  String stepAfterApproval() {
    return "Once it is approved, each new client's folder needs the new " + ClusterFile.NAME
        + " from an admin's folder.";
  }

  /** Returns where a new client's folder is made by default, which is beside the admin's. */
  static Path defaultFolder(ClientFolder admin, ClientId client) {
    return admin.path().resolve("..").resolve(client.name()).normalize();
  }

  /** Writes the cluster's public files into the folder of a client that has been admitted. */
  static void completeFolder(Path folder, Caller.Role role, EpochChain epochs) throws IOException {
    // An admin's folder keeps every epoch, and any other client's only the current one.
    EpochFolder.write(folder, role == Caller.Role.ADMIN ? epochs : EpochChain.of(epochs.current()));
    System.out.println("The client's folder is " + folder + ".");
  }

  private static ClientId reserveId(Set<ClientId> usedIds, ClientId id) {
    ConfigException.require(
        usedIds.add(id),
        "there is a " + id + " already; choose another name, or revoke that one first");
    return id;
  }
}
