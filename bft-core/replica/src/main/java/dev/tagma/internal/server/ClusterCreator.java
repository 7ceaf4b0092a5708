package dev.tagma.internal.server;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.epoch.Change;
import dev.tagma.internal.usig.CounterFolder;
import dev.tagma.internal.usig.UsigSettings;
import dev.tagma.internal.util.Folders;
import dev.tagma.internal.yaml.ConfigException;
import dev.tagma.internal.yaml.NewFolders;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;

/** Writes a new cluster's folder: its public file, and a self-contained folder for each member. */
public final class ClusterCreator {
  public static final String CLIENT = "client";

  /** Where the first state is left for replicas that have made their own folders. */
  public static final String STATE = "state";

  private static final Map<String, Caller.Role> CLIENTS =
      Map.of(CLIENT, Caller.Role.READ_WRITE, "admin", Caller.Role.ADMIN);

  private final Path folder;
  private final ClusterPlan plan;
  private final Founders founders;
  private final Optional<Origin> origin;
  private final Bytes id = KeyFolder.random(Cluster.ID_BYTES);
  private final NewFolders folders;

  /** Gives a new cluster a state to start from. */
  public interface Origin {
    /** Returns the rules under which that state was made, which the new cluster keeps. */
    ExecutionRules rules();

    /** Writes the state into a new folder, and returns its checkpoint. */
    Snapshot write(Cluster cluster, Path state) throws IOException;
  }

  private ClusterCreator(
      NewFolders folders,
      Path folder,
      ClusterPlan plan,
      Founders founders,
      Optional<Origin> origin) {
    this.folders = folders;
    this.founders = founders;
    this.origin = origin;
    this.folder = folder;
    this.plan = plan;
  }

  /** Makes a cluster, or else changes nothing. It never writes over any part of another. */
  public static Cluster create(Path folder, ClusterPlan plan) throws IOException {
    return create(folder, plan, Founders.NONE, Optional.empty());
  }

  /** Does the same, with no folder for those who have their own. */
  public static Cluster create(
      Path folder, ClusterPlan plan, Founders founders, Optional<Origin> origin)
      throws IOException {
    NewFolders.refuseOccupied(folder, "cluster\\.yaml|client|admin|replica-[0-9]+", "a cluster");
    return NewFolders.allOrNothing(folders ->
        new ClusterCreator(folders, folder.toAbsolutePath(), plan, founders, origin).write());
  }

  /** Returns the rules that a new cluster gets. */
  public static ExecutionRules rules(Optional<Origin> origin) {
    return origin.map(Origin::rules).orElse(ExecutionRules.LATEST);
  }

  private Cluster write() throws IOException {
    folders.makeWayTo(folder.resolve(ClusterFile.NAME));
    Cluster cluster = new Cluster(
        id,
        0,
        plan.protocol(),
        plan.f(),
        plan.witnesses(),
        plan.serviceSpec(),
        plan.counters().form(),
        Cadence.DEFAULT,
        members(),
        clients(),
        rules(origin),
        new ReplicaId(0),
        Optional.empty());
    Change.checkDistinct(cluster);
    if (founders.replicas().isEmpty()) {
      for (Cluster.Member member : cluster.members()) {
        writeReplica(cluster, member);
      }
    }
    if (origin.isPresent()) {
      cluster = cluster.startingFrom(writeState(cluster, origin.get()));
    }
    for (Path member : folders.claimed()) {
      ClusterFile.write(member, cluster);
    }
    ClusterFile.write(folder, cluster);
    folders.adopt(folder.resolve(ClusterFile.NAME));
    return cluster;
  }

  private Snapshot writeState(Cluster cluster, Origin source) throws IOException {
    Path state = folders.adopt(Files.createDirectory(folder.resolve(STATE), KeyFolder.OWNER_ONLY));
    Snapshot checkpoint = source.write(cluster, state);
    if (founders.replicas().isEmpty()) {
      for (ReplicaId executor : cluster.executors()) {
        Folders.copy(state, ReplicaFolder.state(ReplicaFolder.in(folder, executor)));
      }
      Folders.delete(state);
    }
    return checkpoint;
  }

  private List<Cluster.Member> members() throws IOException {
    if (!founders.replicas().isEmpty()) {
      return founders.replicas().stream()
          .map(card -> new Cluster.Member(
              card.id(),
              card.address().orElseThrow(),
              card.keys(),
              card.counter().orElseThrow()))
          .toList();
    }
    List<Cluster.Member> members = new ArrayList<>();
    for (String host : plan.hosts()) {
      ReplicaId replica = new ReplicaId(members.size());
      KeyFolder keys = new KeyFolder(folders.claim(ReplicaFolder.in(folder, replica)));
      members.add(new Cluster.Member(
          replica,
          new Address(host, plan.basePort() + replica.index()),
          keys.generate(label(replica)),
          counter(replica, keys)));
    }
    return members;
  }

  private UsigPin counter(ReplicaId replica, KeyFolder keys) throws IOException {
    Path path = CounterFolder.in(folder, replica);
    boolean existed = Files.exists(path);
    UsigPin pin = plan.counters().make(replica, keys, path);
    if (!existed && Files.exists(path)) {
      folders.adopt(path);
    }
    return pin;
  }

  private Map<ClientId, Cluster.Client> clients() throws IOException {
    Map<ClientId, Cluster.Client> clients = new HashMap<>();
    founders.clients().forEach(client -> clients.put(client.id(), client));
    // Founders who have their own admin give no key to whoever runs this.
    for (Map.Entry<String, Caller.Role> entry :
        (founders.haveAdmin() ? Map.<String, Caller.Role>of() : CLIENTS).entrySet()) {
      ClientId client = new ClientId(entry.getKey());
      ConfigException.require(
          !clients.containsKey(client),
          client + " is made anyway, unless --admins is given; choose another name");
      Path path = folders.claim(folder.resolve(client.name()));
      ClientFolder.writeSettings(path, client);
      clients.put(
          client,
          new Cluster.Client(
              client, entry.getValue(), new KeyFolder(path).generate(label(client))));
    }
    return clients;
  }

  private void writeReplica(Cluster cluster, Cluster.Member member) throws IOException {
    Path path = ReplicaFolder.in(folder, member.id());
    ReplicaSettings.write(
        path,
        member.id(),
        plan.durability(),
        plan.servesMetrics()
            ? ClusterPlan.metricsPort(plan.basePort(), member.id())
            : OptionalInt.empty(),
        UsigSettings.usual(member.usig().backend(), member.id()));
    if (plan.serviceJar().isPresent()) {
      Files.copy(plan.serviceJar().get(), path.resolve(ReplicaFolder.SERVICE_JAR));
    }
    ReplicaFolder.createLog(path, cluster, member.id());
  }

  private String label(Principal member) {
    return member + " of cluster " + HexFormat.of().formatHex(id.toByteArray());
  }
}
