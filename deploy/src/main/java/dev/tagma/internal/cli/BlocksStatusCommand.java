package dev.tagma.internal.cli;

import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.Shape;
import dev.tagma.internal.blocks.client.Census;
import dev.tagma.internal.blocks.config.BlockClientFolder;
import dev.tagma.internal.blocks.config.StoreConfig;
import dev.tagma.internal.blocks.session.BlockSession;
import dev.tagma.internal.yaml.Sizes;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "status",
    description = "Shows what each server says of itself. Exits with 1 if too few serve.")
final class BlocksStatusCommand implements Callable<Integer> {
  @Mixin
  private ClientOption client = new ClientOption();

  @Option(names = "--json", description = "Prints one line of JSON.")
  private boolean json;

  @Override
  public Integer call() throws IOException, InterruptedException {
    BlockClientFolder folder = BlockClientFolder.read(client.path());
    Census census;
    try (BlockSession session = new BlockSession(folder)) {
      census = session.await(Census::take);
    }
    StoreConfig config = folder.config();
    System.out.println(json ? json(config, census) : table(config, census));
    return spare(config.shape(), census) < 0 ? Main.FAILED : 0;
  }

  private static long spare(Shape shape, Census census) {
    return census.serving() - shape.quorum();
  }

  private static String state(Reply.@Nullable Condition condition) {
    return condition == null ? "down" : condition.rebuilding() ? "rebuilding" : "serving";
  }

  private static String table(StoreConfig config, Census census) {
    Shape shape = config.shape();
    List<String> lines = new ArrayList<>();
    lines.add("f = %s, m = %s, blocks of %s"
        .formatted(shape.f(), shape.m(), Sizes.format(shape.blockBytes())));
    config
        .catalogue()
        .sizes()
        .forEach((name, size) -> lines.add("volume " + name + ": " + Sizes.format(size)));
    int width = config.servers().stream()
        .mapToInt(server -> server.address().toString().length())
        .max()
        .orElseThrow();
    String row = "%-6s  %-" + width + "s  %-10s  %s";
    String counts = "%10s  %10s  %6s";
    lines.add(row.formatted(
        "SERVER", "ADDRESS", "STATE", counts.formatted("BLOCKS", "FRAGMENTS", "STAGED")));
    for (int server : shape.everyServer()) {
      Reply.Condition said = census.conditions().get(server);
      lines.add(row.formatted(
          server,
          config.servers().get(server).address(),
          state(said),
          said == null
              ? census.silent().get(server)
              : counts.formatted(said.blocks(), said.fragments(), said.staged())));
    }
    long spare = spare(shape, census);
    lines.add(
        spare < 0
            ? "Unavailable: " + census.serving() + " servers serve, and it needs " + shape.quorum()
                + "."
            : "Available, and can lose " + spare + " more.");
    if (census.serving() < census.conditions().size()) {
      lines.add("Rebuild with: tagma blocks repair");
    }
    return String.join("\n", lines);
  }

  private static String json(StoreConfig config, Census census) {
    Shape shape = config.shape();
    return Json.object(out -> {
      out.writeBooleanField("available", spare(shape, census) >= 0);
      out.writeNumberField("f", shape.f());
      out.writeNumberField("m", shape.m());
      out.writeNumberField("blockSize", shape.blockBytes());
      out.writeObjectFieldStart("volumes");
      for (String volume : config.catalogue().names()) {
        out.writeNumberField(volume, config.catalogue().size(volume));
      }
      out.writeEndObject();
      out.writeArrayFieldStart("servers");
      for (int server : shape.everyServer()) {
        Reply.Condition said = census.conditions().get(server);
        out.writeStartObject();
        out.writeNumberField("id", server);
        out.writeStringField("address", config.servers().get(server).address().toString());
        out.writeBooleanField("up", said != null);
        out.writeStringField("state", state(said));
        if (said == null) {
          out.writeStringField("error", census.silent().get(server));
        } else {
          out.writeNumberField("blocks", said.blocks());
          out.writeNumberField("fragments", said.fragments());
          out.writeNumberField("staged", said.staged());
        }
        out.writeEndObject();
      }
      out.writeEndArray();
    });
  }
}
