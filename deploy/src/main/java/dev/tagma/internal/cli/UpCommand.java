package dev.tagma.internal.cli;

import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

@Command(
    name = "up",
    description =
        "Starts each local replica and trusted counter that is not running, and returns when they listen.")
final class UpCommand implements Callable<Integer> {
  @Parameters(paramLabel = "DIR", description = "The cluster's folder.")
  private Path folder = Path.of("");

  @Mixin
  private UsigOption usig = new UsigOption();

  @Override
  public Integer call() throws IOException, InterruptedException {
    LocalMembers.readCluster(folder)
        .members()
        .forEach(member -> usig.check(member.usig().backend(), member.id() + "'s counter"));
    LocalMembers members = LocalMembers.toStart(folder);
    members.start(false);
    for (LocalProcess process : members.all()) {
      System.out.println(process.describeStart());
    }
    return 0;
  }
}
