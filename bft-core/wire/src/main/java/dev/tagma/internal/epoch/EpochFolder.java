package dev.tagma.internal.epoch;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.util.Folders;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Function;

/**
 * The public files of a folder: {@code cluster.yaml}, and once the cluster has changed,
 * {@code epochs/}. There the file 0 holds the first configuration, and each other the handover to
 * its epoch. Those never change, and {@code cluster.yaml} may lag behind them, so processes that
 * share a folder need no lock.
 */
public final class EpochFolder {
  public static final String NAME = "epochs";

  private static final int FORMAT = 1;

  private EpochFolder() {}

  /** Reads them. If {@code epochs/} does not lead up to {@code cluster.yaml}, that is the first. */
  public static Epochs read(Path folder) {
    Cluster local = ClusterFile.read(folder);
    if (!Files.exists(file(folder, 0))) {
      return Epochs.of(local);
    }
    Epochs epochs = Epochs.of(load(file(folder, 0), Epochs::readWhole));
    while (true) {
      if (epochs.number() == local.epoch()) {
        ConfigException.require(
            local.digest().equals(epochs.current().digest())
                && local.origin().equals(epochs.current().origin()),
            "%s is not epoch %s of %s. Only hosts, ports and usig-millis may change; put the rest back"
                .formatted(folder.resolve(ClusterFile.NAME), local.epoch(), folder.resolve(NAME)));
        epochs = epochs.seenAs(local);
      }
      Path next = file(folder, epochs.number() + 1);
      if (!Files.exists(next)) {
        return epochs.number() < local.epoch() ? Epochs.of(local) : epochs;
      }
      Epochs before = epochs;
      epochs = load(next, in -> before.then(Handover.read(in), Ed25519Signatures.fastest()));
    }
  }

  /** Reads them, and insists on every epoch, as a replica must have for the clients that lag. */
  public static Epochs readAll(Path folder) {
    Epochs epochs = read(folder);
    ConfigException.require(
        epochs.first().epoch() == 0,
        "%s lacks some of the %s epochs before that of %s; copy it from another member's folder"
            .formatted(folder.resolve(NAME), epochs.number(), ClusterFile.NAME));
    return epochs;
  }

  /** Writes them, so that they survive a power cut. */
  public static void write(Path folder, Epochs epochs) throws IOException {
    if (epochs.first().epoch() == 0 && epochs.number() > 0) {
      Files.createDirectories(folder.resolve(NAME));
      Folders.sync(folder);
      store(file(folder, 0), Epochs.whole(epochs.first()));
      for (Handover handover : epochs.since(0)) {
        store(file(folder, handover.closing().change().epoch()), handover);
      }
    }
    ClusterFile.write(folder, epochs.current());
  }

  /** Adds later epochs to a folder, whose own addresses stay. Returns what it then holds. */
  public static Epochs extend(Path folder, Epochs later) throws IOException {
    Epochs own = read(folder);
    List<Handover> missing = later.since(own.number());
    for (Handover handover : missing) {
      own = own.then(handover, Ed25519Signatures.fastest());
    }
    if (!missing.isEmpty()) {
      write(folder, own);
    }
    return own;
  }

  private static void store(Path file, Encodable content) throws IOException {
    if (!Files.exists(file)) {
      Folders.replace(file, new Encoder().tag(FORMAT).value(content).toArray());
    }
  }

  private static <T> T load(Path file, Function<Decoder, T> reader) {
    try (InputStream in = Files.newInputStream(file)) {
      return Decoder.decode(in.readNBytes(Limits.FRAME_BYTES), content -> {
        MalformedException.require(content.tag() == FORMAT, "its format is not this release's");
        return reader.apply(content);
      });
    } catch (IOException e) {
      throw ConfigException.unreadable(file, e);
    } catch (MalformedException | ConfigException e) {
      throw new ConfigException(
          file + " cannot be used: " + e.getMessage() + ". Copy it from another member's folder",
          e);
    }
  }

  private static Path file(Path folder, long epoch) {
    return folder.resolve(NAME).resolve(Long.toString(epoch));
  }
}
