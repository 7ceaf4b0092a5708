package dev.tagma.internal.server;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.log.FileDisk;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.replica.Replica;
import dev.tagma.internal.usig.CounterFolder;
import dev.tagma.internal.util.Folders;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.SecureRandom;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;

/** Writes a new cluster's folder: its public file, and a self-contained folder for each member. */
public final class ClusterCreator {
  public static final String CLIENT = "client";

  private static final Map<String, Caller.Role> CLIENTS =
      Map.of(CLIENT, Caller.Role.READ_WRITE, "admin", Caller.Role.ADMIN);

  private final Path folder;
  private final ClusterPlan plan;
  private final Bytes id = KeyFolder.random(Cluster.ID_BYTES);
  private final List<Path> created = new ArrayList<>();
  private final List<Path> counters = new ArrayList<>();

  private ClusterCreator(Path folder, ClusterPlan plan) {
    this.folder = folder;
    this.plan = plan;
  }

  /** Makes a cluster, or else changes nothing. It never writes over any part of another. */
  public static Cluster create(Path folder, ClusterPlan plan) throws IOException {
    refuseOccupied(folder);
    boolean isNew = !Files.exists(folder);
    Files.createDirectories(folder);
    ClusterCreator creator = new ClusterCreator(folder.toAbsolutePath(), plan);
    try {
      return creator.write();
    } catch (IOException | RuntimeException e) {
      creator.created.addAll(creator.counters);
      for (Path path : creator.created) {
        Folders.delete(path);
      }
      if (isNew && Folders.list(folder).isEmpty()) {
        Files.delete(folder);
      }
      throw e;
    }
  }

  private static void refuseOccupied(Path folder) throws IOException {
    if (!Files.exists(folder)) {
      return;
    }
    if (!Files.isDirectory(folder)) {
      throw new ConfigException(folder + " is a file; choose a folder for the cluster");
    }
    for (Path entry : Folders.list(folder)) {
      String name = String.valueOf(entry.getFileName());
      if (name.equals(ClusterFile.NAME)
          || CLIENTS.containsKey(name)
          || name.matches("replica-[0-9]+")) {
        throw new ConfigException(
            entry + " already exists, and a cluster is never written over; choose another folder");
      }
    }
  }

  private Cluster write() throws IOException {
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
        clients());
    for (Cluster.Member member : cluster.members()) {
      writeReplica(cluster, member);
    }
    for (ClientId client : cluster.clients().keySet()) {
      ClientFolder.writeSettings(folder.resolve(client.name()), cluster, client);
    }
    for (Path member : created) {
      ClusterFile.write(member, cluster);
      Folders.syncTree(member);
    }
    ClusterFile.write(folder, cluster);
    Folders.sync(folder.resolve(ClusterFile.NAME));
    for (Path above = folder; above != null && Files.isReadable(above); above = above.getParent()) {
      Folders.sync(above);
    }
    return cluster;
  }

  private List<Cluster.Member> members() throws IOException {
    List<Cluster.Member> members = new ArrayList<>();
    for (String host : plan.hosts()) {
      ReplicaId replica = new ReplicaId(members.size());
      KeyFolder keys = new KeyFolder(claim(ReplicaFolder.in(folder, replica)));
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
      counters.add(path);
    }
    return pin;
  }

  private Map<ClientId, Cluster.Client> clients() throws IOException {
    Map<ClientId, Cluster.Client> clients = new HashMap<>();
    for (Map.Entry<String, Caller.Role> entry : CLIENTS.entrySet()) {
      ClientId client = new ClientId(entry.getKey());
      Path path = claim(folder.resolve(client.name()));
      clients.put(
          client,
          new Cluster.Client(
              client, entry.getValue(), new KeyFolder(path).generate(label(client))));
    }
    return clients;
  }

  private void writeReplica(Cluster cluster, Cluster.Member member) throws IOException {
    Path path = ReplicaFolder.in(folder, member.id());
    ReplicaFolder.writeSettings(path, member, plan.durability());
    if (plan.serviceJar().isPresent()) {
      Files.copy(plan.serviceJar().get(), path.resolve(ReplicaFolder.SERVICE_JAR));
    }
    Files.createDirectory(ReplicaFolder.data(path), KeyFolder.OWNER_ONLY);
    Log.create(
        new FileDisk(Files.createDirectory(ReplicaFolder.log(path))),
        Replica.logOwner(cluster, member.id()),
        new SecureRandom().nextLong());
  }

  private Path claim(Path member) throws IOException {
    created.add(Files.createDirectory(member));
    return member;
  }

  private String label(Principal member) {
    return member + " of cluster " + HexFormat.of().formatHex(id.toByteArray());
  }
}
