package dev.tagma.internal.server.setup;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.FolderTransaction;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.folder.ReplicaSettings;
import dev.tagma.internal.usig.CounterFolder;
import dev.tagma.internal.usig.UsigSettings;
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

/**
 * Writes the folder of a new cluster: its {@code cluster.yaml}, and a self-contained folder for
 * each replica and client whose keys are generated here.
 */
public final class ClusterCreator {
  public static final String CLIENT = "client";

  /**
   * The subfolder in which the initial state is left if the replicas have made their own folders.
   * Their operators copy the state from there.
   */
  public static final String STATE = "state";

  /**
   * The clients that a new cluster gets, by name, unless it is given an admin's public-key file.
   */
  private static final Map<String, Caller.Role> DEFAULT_CLIENTS =
      Map.of(CLIENT, Caller.Role.READ_WRITE, "admin", Caller.Role.ADMIN);

  private final Path folder;
  private final ClusterPlan plan;
  private final InitialMembers initialMembers;
  private final Optional<InitialState> initialState;
  private final ExecutionRules rules;
  private final Bytes id = KeyFolder.random(ClusterConfig.ID_BYTES);
  private final FolderTransaction folders;

  /** Supplies the state that a new cluster starts from, such as the state in a backup file. */
  public interface InitialState {
    /**
     * Returns the execution rules under which the state was made. The new cluster keeps these
     * rules.
     */
    ExecutionRules rules();

    /**
     * Writes the state into a new folder, and returns the id of the cluster's initial checkpoint.
     */
    CheckpointId write(ClusterConfig cluster, Path state) throws IOException;
  }

  private ClusterCreator(
      FolderTransaction folders,
      Path folder,
      ClusterPlan plan,
      InitialMembers initialMembers,
      Optional<InitialState> initialState,
      ExecutionRules rules) {
    this.rules = rules;
    this.folders = folders;
    this.initialMembers = initialMembers;
    this.initialState = initialState;
    this.folder = folder;
    this.plan = plan;
  }

  /**
   * Creates a cluster with an empty state and newly generated keys. It changes nothing if it fails,
   * and never overwrites any part of another cluster.
   */
  public static ClusterConfig create(Path folder, ClusterPlan plan) throws IOException {
    return create(folder, plan, InitialMembers.NONE, Optional.empty(), ExecutionRules.LATEST);
  }

  /**
   * Creates a cluster, optionally with an initial state. Members that have generated their own keys
   * get no folder. It changes nothing if it fails, and never overwrites any part of another
   * cluster.
   */
  public static ClusterConfig create(
      Path folder,
      ClusterPlan plan,
      InitialMembers initialMembers,
      Optional<InitialState> initialState,
      ExecutionRules rules)
      throws IOException {
    FolderTransaction.refuseOccupied(
        folder, "cluster\\.yaml|client|admin|replica-[0-9]+", "a cluster");
    return FolderTransaction.allOrNothing(folders -> new ClusterCreator(
            folders, folder.toAbsolutePath(), plan, initialMembers, initialState, rules)
        .write());
  }

  private ClusterConfig write() throws IOException {
    folders.createParents(folder.resolve(ClusterFile.NAME));
    ClusterConfig cluster = new ClusterConfig(
        id,
        0,
        plan.protocol(),
        plan.f(),
        plan.witnesses(),
        plan.serviceSpec(),
        plan.counters().form(),
        CheckpointInterval.DEFAULT,
        createMembers(),
        createClients(),
        rules,
        new ReplicaId(0),
        Optional.empty());
    ConfigChange.checkDistinct(cluster);
    if (initialMembers.replicas().isEmpty()) {
      for (ClusterConfig.Member member : cluster.members()) {
        writeReplica(cluster, member);
      }
    }
    if (initialState.isPresent()) {
      cluster = cluster.withInitialCheckpoint(writeState(cluster, initialState.get()));
    }
    for (Path member : folders.memberFolders()) {
      ClusterFile.write(member, cluster);
    }
    ClusterFile.write(folder, cluster);
    folders.track(folder.resolve(ClusterFile.NAME));
    return cluster;
  }

  /** Writes the initial state, and copies it to each executor whose folder is made here. */
  private CheckpointId writeState(ClusterConfig cluster, InitialState source) throws IOException {
    Path state = folders.track(Files.createDirectory(folder.resolve(STATE), KeyFolder.OWNER_ONLY));
    CheckpointId checkpoint = source.write(cluster, state);
    if (initialMembers.replicas().isEmpty()) {
      for (ReplicaId executor : cluster.executors()) {
        Folders.copy(state, ReplicaFolder.state(ReplicaFolder.in(folder, executor)));
      }
      Folders.delete(state);
    }
    return checkpoint;
  }

  private List<ClusterConfig.Member> createMembers() throws IOException {
    if (!initialMembers.replicas().isEmpty()) {
      return initialMembers.replicas().stream()
          .map(keyFile -> new ClusterConfig.Member(
              keyFile.id(),
              keyFile.address().orElseThrow(),
              keyFile.keys().orElseThrow(),
              keyFile.counter().orElseThrow()))
          .toList();
    }
    List<ClusterConfig.Member> members = new ArrayList<>();
    for (String host : plan.hosts()) {
      ReplicaId replica = new ReplicaId(members.size());
      KeyFolder keys = new KeyFolder(folders.createMemberFolder(ReplicaFolder.in(folder, replica)));
      members.add(new ClusterConfig.Member(
          replica,
          new Address(host, plan.basePort() + replica.index()),
          keys.generate(label(replica)),
          createCounter(replica, keys)));
    }
    return members;
  }

  private UsigPin createCounter(ReplicaId replica, KeyFolder keys) throws IOException {
    Path path = CounterFolder.in(folder, replica);
    boolean existed = Files.exists(path);
    UsigPin pin = plan.counters().provideCounter(replica, keys, path);
    if (!existed && Files.exists(path)) {
      folders.track(path);
    }
    return pin;
  }

  private Map<ClientId, ClusterConfig.Client> createClients() throws IOException {
    Map<ClientId, ClusterConfig.Client> clients = new HashMap<>();
    initialMembers.clients().forEach(client -> clients.put(client.id(), client));
    // If the initial members include an admin, no default clients are made, so that whoever runs
    // this command gets no key to the cluster.
    for (Map.Entry<String, Caller.Role> entry :
        (initialMembers.hasAdmin() ? Map.<String, Caller.Role>of() : DEFAULT_CLIENTS).entrySet()) {
      ClientId client = new ClientId(entry.getKey());
      ConfigException.require(
          !clients.containsKey(client),
          client + " is made anyway, unless --admins is given; choose another name");
      Path path = folders.createMemberFolder(folder.resolve(client.name()));
      ClientFolder.writeSettings(path, client);
      clients.put(
          client,
          new ClusterConfig.Client(
              client, entry.getValue(), new KeyFolder(path).generate(label(client))));
    }
    return clients;
  }

  private void writeReplica(ClusterConfig cluster, ClusterConfig.Member member) throws IOException {
    Path path = ReplicaFolder.in(folder, member.id());
    ReplicaSettings.write(
        path,
        member.id(),
        plan.durability(),
        plan.servesMetrics()
            ? ClusterPlan.metricsPort(plan.basePort(), member.id())
            : OptionalInt.empty(),
        UsigSettings.defaults(member.usig().backend(), member.id()));
    if (plan.serviceJar().isPresent()) {
      Files.copy(plan.serviceJar().get(), path.resolve(ReplicaFolder.SERVICE_JAR));
    }
    ReplicaFolder.createLog(path, cluster, member.id());
  }

  private String label(Principal member) {
    return member + " of cluster " + HexFormat.of().formatHex(id.toByteArray());
  }
}
