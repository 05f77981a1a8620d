// Draws capsules in mirror view. A capsule is [x, y, z, radius] for each end, in millimetres and camera coordinates.

const VIEW_DISTANCE_MM = 600;

// `spanMm` is the width that the canvas covers around `center`, and `yaw` turns the scene, in radians.
export function drawCapsules(canvas, capsules, { yaw = 0, spanMm, center = [0, 0] }) {
  const context = canvas.getContext("2d");
  const projectPoint = ([x, y, z, radius]) => {
    const depth = z * Math.cos(yaw) + x * Math.sin(yaw);
    const rotatedX = x * Math.cos(yaw) - z * Math.sin(yaw);
    const scale = ((canvas.width / spanMm) * VIEW_DISTANCE_MM) / (VIEW_DISTANCE_MM + depth);
    return {
      x: canvas.width / 2 - (rotatedX - center[0]) * scale,
      y: canvas.height / 2 + (y - center[1]) * scale,
      depth,
      radius: radius * scale,
    };
  };
  const segments = capsules
    .map((capsule) => [projectPoint(capsule), projectPoint(capsule.slice(4))])
    .map(([start, end]) => ({ start, end, depth: (start.depth + end.depth) / 2 }))
    .sort((first, second) => second.depth - first.depth);
  const meanDepth = segments.reduce((sum, { depth }) => sum + depth, 0) / segments.length;
  const { color } = getComputedStyle(canvas);
  context.clearRect(0, 0, canvas.width, canvas.height);
  context.lineCap = "round";
  for (const { start, end } of segments) {
    // Nearer capsules are lighter.
    const whitePercent = Math.min(Math.max(15 + 0.6 * (meanDepth - end.depth), 0), 55);
    context.strokeStyle = `color-mix(in oklab, ${color}, white ${whitePercent}%)`;
    context.lineWidth = start.radius + end.radius;
    context.beginPath();
    context.moveTo(start.x, start.y);
    context.lineTo(end.x + 0.01, end.y); // A canvas omits a line of zero length.
    context.stroke();
  }
}
