import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.Arrays;
import org.apache.commons.codec.digest.DigestUtils;
import org.apache.commons.io.FileUtils;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.ha.HAServiceProtocol.RequestSource;
import org.apache.hadoop.ha.HAServiceProtocol.StateChangeRequestInfo;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.protocol.HdfsConstants.DatanodeReportType;
import org.apache.hadoop.hdfs.protocol.HdfsConstants.SafeModeAction;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.ExitUtil;

/**
 * Runs a cluster's NameNodes and DataNodes in one JVM, and takes commands from internal/test/hdfstest.
 * It serves one test at a time, and each finds the cluster whole, with the last NameNode active.
 *
 * <p>Arguments: data folder, command port, number of NameNodes, number of DataNodes.
 */
class Daemons {
  static final StateChangeRequestInfo BY_USER = new StateChangeRequestInfo(RequestSource.REQUEST_BY_USER);

  static File data;
  static Configuration conf;
  static NameNode[] nameNodes;
  static DataNode[] dataNodes;
  static DistributedFileSystem fs;
  static int active;
  static boolean disturbed;

  public static void main(String[] args) throws Exception {
    data = new File(args[0]);
    nameNodes = new NameNode[Integer.parseInt(args[2])];
    dataNodes = new DataNode[Integer.parseInt(args[3])];
    DefaultMetricsSystem.setMiniClusterMode(true);
    ExitUtil.disableSystemExit();
    start();
    try (var listener = new ServerSocket(Integer.parseInt(args[1]), 50, InetAddress.getLoopbackAddress())) {
      while (true) {
        try (var test = listener.accept()) {
          serve(test);
        } catch (Exception e) {
          e.printStackTrace();
        }
      }
    }
  }

  static void serve(Socket test) throws Exception {
    var in = new BufferedReader(new InputStreamReader(test.getInputStream()));
    var out = new PrintStream(test.getOutputStream(), true);
    for (String line; (line = in.readLine()) != null; ) {
      try {
        out.println("ok " + run(line.split(" ")));
      } catch (Exception e) {
        disturbed = true;
        out.println(e.toString().replace('\n', ' '));
      }
    }
  }

  static Object run(String[] words) throws Exception {
    switch (words[0]) {
      case "reset" -> {
        if (disturbed) start();
        holdReports(false);
        activate(nameNodes.length - 1);
        safeMode(false);
      }
      case "restart" -> {
        start(Arrays.copyOfRange(words, 1, words.length));
        disturbed = true;
      }
      case "stand-by" -> nameNodes[active].getRpcServer().transitionToStandby(BY_USER);
      case "fail-over" -> activate(1 - active);
      case "stop-namenode" -> {
        disturbed = true;
        nameNodes[active].stop();
        nameNodes[active] = null;
      }
      case "stop-datanode" -> {
        disturbed = true;
        dataNodes[0].shutdown();
        dataNodes[0] = null;
      }
      case "safe-mode" -> safeMode(Boolean.parseBoolean(words[1]));
      case "hold-reports" -> holdReports(Boolean.parseBoolean(words[1]));
      case "erasure-code" -> {
        fs.enableErasureCodingPolicy("XOR-2-1-1024k");
        fs.setErasureCodingPolicy(new Path(words[1]), "XOR-2-1-1024k");
        try (var file = fs.create(new Path(words[1], "striped"))) {
          file.writeBytes("a\n");
        }
      }
      case "describe" -> {
        var path = new Path(words[1]);
        try (var file = fs.open(path)) {
          return "closed=" + fs.isFileClosed(path) + " replication=" + fs.getFileStatus(path).getReplication()
              + " sha256=" + DigestUtils.sha256Hex(file);
        }
      }
      default -> throw new IllegalArgumentException(words[0]);
    }
    return "";
  }

  /** Names the NameNode, since after a failover the client would go on telling the standby. */
  static void safeMode(boolean on) throws Exception {
    nameNodes[active].getRpcServer().setSafeMode(on ? SafeModeAction.SAFEMODE_ENTER : SafeModeAction.SAFEMODE_LEAVE, false);
  }

  /** Starts an empty cluster, with properties given as key=value on top of the site files. */
  static void start(String... properties) throws Exception {
    if (fs != null) fs.close();
    for (var node : dataNodes) if (node != null) node.shutdown();
    for (var node : nameNodes) if (node != null) node.stop();
    FileUtils.deleteDirectory(data);
    conf = new HdfsConfiguration();
    for (var property : properties) conf.set(property.split("=")[0], property.split("=")[1]);
    UserGroupInformation.setConfiguration(conf);

    NameNode.format(nameNodeConf(0));
    for (int i = 1; i < nameNodes.length; i++) FileUtils.copyDirectory(new File(data, "name0"), new File(data, "name" + i));
    for (int i = 0; i < nameNodes.length; i++) nameNodes[i] = new NameNode(nameNodeConf(i));
    active = 0;
    activate(nameNodes.length - 1);
    for (int i = 0; i < dataNodes.length; i++) {
      var own = new HdfsConfiguration(conf);
      own.set("dfs.datanode.data.dir", data + "/data" + i);
      dataNodes[i] = DataNode.createDataNode(new String[0], own);
    }
    for (var node : nameNodes) {
      while (Arrays.stream(node.getRpcServer().getDatanodeReport(DatanodeReportType.LIVE)).filter(d -> d.getRemaining() > 0).count()
          < dataNodes.length) Thread.sleep(50);
    }
    fs = (DistributedFileSystem) FileSystem.newInstance(conf);
    fs.mkdirs(new Path("/tmp"));
    fs.setPermission(new Path("/tmp"), new FsPermission((short) 0777));
    disturbed = false;
  }

  static Configuration nameNodeConf(int i) {
    var own = new HdfsConfiguration(conf);
    own.set("dfs.namenode.name.dir", data + "/name" + i);
    if (nameNodes.length > 1) own.set("dfs.ha.namenode.id", "nn" + (i + 1));
    return own;
  }

  static void activate(int i) throws Exception {
    if (nameNodes.length == 1) return;
    if (i != active && nameNodes[active] != null) nameNodes[active].getRpcServer().transitionToStandby(BY_USER);
    nameNodes[i].getRpcServer().transitionToActive(BY_USER);
    active = i;
  }

  /** While reports are held, the NameNodes hear of no new replica, and so complete no file. */
  static void holdReports(boolean hold) throws Exception {
    var method = DataNode.class.getDeclaredMethod("setIBRDisabledForTest", boolean.class);
    method.setAccessible(true);
    for (var node : dataNodes) method.invoke(node, hold);
  }
}
