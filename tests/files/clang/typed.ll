; ModuleID = 'kernels.cu'
source_filename = "kernels.cu"
target datalayout = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"
target triple = "nvptx64-nvidia-cuda"

%struct.Line = type { double, i32 }

@_ZZ9transposeE4tile = internal unnamed_addr addrspace(3) global [8 x [9 x float]] undef, align 4
@held = external dso_local local_unnamed_addr addrspace(3) global [0 x i32], align 4

; Function Attrs: convergent mustprogress norecurse nounwind
define dso_local void @wave(i32 noundef %0, %struct.Line* nocapture noundef readonly byval(%struct.Line) align 8 %1, double* nocapture noundef readonly %2, double* nocapture noundef writeonly %3) local_unnamed_addr #0 {
  %5 = tail call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %6 = tail call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %7 = mul nsw i32 %5, %6
  %8 = tail call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %9 = add nsw i32 %7, %8
  %10 = icmp slt i32 %9, %0
  br i1 %10, label %11, label %24

11:                                               ; preds = %4
  %12 = getelementptr inbounds %struct.Line, %struct.Line* %1, i64 0, i32 0
  %13 = load double, double* %12, align 8, !tbaa !10
  %14 = sext i32 %9 to i64
  %15 = getelementptr inbounds double, double* %2, i64 %14
  %16 = load double, double* %15, align 8, !tbaa !16
  %17 = fmul contract double %13, %16
  %18 = tail call contract double @__nv_sin(double noundef %17) #3
  %19 = getelementptr inbounds %struct.Line, %struct.Line* %1, i64 0, i32 1
  %20 = load i32, i32* %19, align 8, !tbaa !17
  %21 = sitofp i32 %20 to double
  %22 = fadd contract double %18, %21
  %23 = getelementptr inbounds double, double* %3, i64 %14
  store double %22, double* %23, align 8, !tbaa !16
  br label %24

24:                                               ; preds = %4, %11
  ret void
}

; Function Attrs: nofree nosync nounwind readnone speculatable
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x() #1

; Function Attrs: nofree nosync nounwind readnone speculatable
declare i32 @llvm.nvvm.read.ptx.sreg.ntid.x() #1

; Function Attrs: nofree nosync nounwind readnone speculatable
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x() #1

; Function Attrs: convergent nounwind
declare dso_local double @__nv_sin(double noundef) local_unnamed_addr #2

; Function Attrs: convergent mustprogress norecurse nounwind
define dso_local void @transpose(i32 noundef %0, i32 noundef %1, float* nocapture noundef readonly %2, float* nocapture noundef writeonly %3) local_unnamed_addr #0 {
  %5 = tail call i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
  %6 = tail call i32 @llvm.nvvm.read.ptx.sreg.ntid.y()
  %7 = mul nsw i32 %5, %6
  %8 = tail call i32 @llvm.nvvm.read.ptx.sreg.tid.y()
  %9 = add nsw i32 %7, %8
  %10 = tail call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %11 = tail call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %12 = mul nsw i32 %10, %11
  %13 = tail call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %14 = add nsw i32 %12, %13
  %15 = icmp slt i32 %9, %0
  %16 = icmp slt i32 %14, %1
  %17 = select i1 %15, i1 %16, i1 false
  br i1 %17, label %18, label %28

18:                                               ; preds = %4
  %19 = mul nsw i32 %9, %1
  %20 = add nsw i32 %19, %14
  %21 = sext i32 %20 to i64
  %22 = getelementptr inbounds float, float* %2, i64 %21
  %23 = load float, float* %22, align 4, !tbaa !18
  %24 = sext i32 %8 to i64
  %25 = sext i32 %13 to i64
  %26 = getelementptr inbounds [8 x [9 x float]], [8 x [9 x float]] addrspace(3)* @_ZZ9transposeE4tile, i64 0, i64 %24, i64 %25
  %27 = addrspacecast float addrspace(3)* %26 to float*
  store float %23, float* %27, align 4, !tbaa !18
  br label %28

28:                                               ; preds = %18, %4
  tail call void @llvm.nvvm.barrier0()
  %29 = shl nsw i32 %5, 3
  %30 = add nsw i32 %29, %13
  %31 = shl nsw i32 %10, 3
  %32 = add nsw i32 %31, %8
  %33 = icmp slt i32 %30, %0
  %34 = icmp slt i32 %32, %1
  %35 = select i1 %33, i1 %34, i1 false
  br i1 %35, label %36, label %46

36:                                               ; preds = %28
  %37 = sext i32 %13 to i64
  %38 = sext i32 %8 to i64
  %39 = getelementptr inbounds [8 x [9 x float]], [8 x [9 x float]] addrspace(3)* @_ZZ9transposeE4tile, i64 0, i64 %37, i64 %38
  %40 = addrspacecast float addrspace(3)* %39 to float*
  %41 = load float, float* %40, align 4, !tbaa !18
  %42 = mul nsw i32 %32, %0
  %43 = add nsw i32 %42, %30
  %44 = sext i32 %43 to i64
  %45 = getelementptr inbounds float, float* %3, i64 %44
  store float %41, float* %45, align 4, !tbaa !18
  br label %46

46:                                               ; preds = %36, %28
  ret void
}

; Function Attrs: nofree nosync nounwind readnone speculatable
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.y() #1

; Function Attrs: nofree nosync nounwind readnone speculatable
declare i32 @llvm.nvvm.read.ptx.sreg.ntid.y() #1

; Function Attrs: nofree nosync nounwind readnone speculatable
declare i32 @llvm.nvvm.read.ptx.sreg.tid.y() #1

; Function Attrs: convergent nounwind
declare void @llvm.nvvm.barrier0() #3

; Function Attrs: convergent mustprogress norecurse nounwind
define dso_local void @softmax(i32 noundef %0, float* nocapture noundef readonly %1, float* nocapture noundef %2) local_unnamed_addr #0 {
  %4 = tail call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %5 = mul nsw i32 %4, %0
  %6 = sext i32 %5 to i64
  %7 = getelementptr inbounds float, float* %1, i64 %6
  %8 = getelementptr inbounds float, float* %2, i64 %6
  %9 = tail call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %10 = icmp slt i32 %9, %0
  br i1 %10, label %23, label %11

11:                                               ; preds = %23, %3
  %12 = phi float [ 0.000000e+00, %3 ], [ %31, %23 ]
  %13 = tail call contract float @llvm.nvvm.shfl.sync.bfly.f32(i32 -1, float %12, i32 16, i32 31) #7
  %14 = fadd contract float %12, %13
  %15 = tail call contract float @llvm.nvvm.shfl.sync.bfly.f32(i32 -1, float %14, i32 8, i32 31) #7
  %16 = fadd contract float %14, %15
  %17 = tail call contract float @llvm.nvvm.shfl.sync.bfly.f32(i32 -1, float %16, i32 4, i32 31) #7
  %18 = fadd contract float %16, %17
  %19 = tail call contract float @llvm.nvvm.shfl.sync.bfly.f32(i32 -1, float %18, i32 2, i32 31) #7
  %20 = fadd contract float %18, %19
  %21 = tail call contract float @llvm.nvvm.shfl.sync.bfly.f32(i32 -1, float %20, i32 1, i32 31) #7
  %22 = fadd contract float %20, %21
  br i1 %10, label %35, label %34

23:                                               ; preds = %3, %23
  %24 = phi i32 [ %32, %23 ], [ %9, %3 ]
  %25 = phi float [ %31, %23 ], [ 0.000000e+00, %3 ]
  %26 = sext i32 %24 to i64
  %27 = getelementptr inbounds float, float* %7, i64 %26
  %28 = load float, float* %27, align 4, !tbaa !18
  %29 = tail call contract float @__nv_expf(float noundef %28) #3
  %30 = getelementptr inbounds float, float* %8, i64 %26
  store float %29, float* %30, align 4, !tbaa !18
  %31 = fadd contract float %25, %29
  %32 = add nsw i32 %24, 32
  %33 = icmp slt i32 %32, %0
  br i1 %33, label %23, label %11, !llvm.loop !20

34:                                               ; preds = %35, %11
  ret void

35:                                               ; preds = %11, %35
  %36 = phi i32 [ %41, %35 ], [ %9, %11 ]
  %37 = sext i32 %36 to i64
  %38 = getelementptr inbounds float, float* %8, i64 %37
  %39 = load float, float* %38, align 4, !tbaa !18
  %40 = fdiv contract float %39, %22
  store float %40, float* %38, align 4, !tbaa !18
  %41 = add nsw i32 %36, 32
  %42 = icmp slt i32 %41, %0
  br i1 %42, label %35, label %34, !llvm.loop !22
}

; Function Attrs: convergent nounwind
declare dso_local float @__nv_expf(float noundef) local_unnamed_addr #2

; Function Attrs: convergent mustprogress norecurse nounwind
define dso_local void @bitonic(i32* nocapture noundef %0) local_unnamed_addr #0 {
  %2 = tail call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %3 = tail call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %4 = tail call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %5 = mul nsw i32 %3, %4
  %6 = add nsw i32 %5, %2
  %7 = sext i32 %6 to i64
  %8 = getelementptr inbounds i32, i32* %0, i64 %7
  %9 = load i32, i32* %8, align 4, !tbaa !23
  %10 = sext i32 %2 to i64
  %11 = getelementptr inbounds [0 x i32], [0 x i32] addrspace(3)* @held, i64 0, i64 %10
  %12 = addrspacecast i32 addrspace(3)* %11 to i32*
  store i32 %9, i32* %12, align 4, !tbaa !23
  %13 = icmp slt i32 %4, 2
  br i1 %13, label %14, label %16

14:                                               ; preds = %21, %1
  %15 = phi i32 [ %9, %1 ], [ %37, %21 ]
  store i32 %15, i32* %8, align 4, !tbaa !23
  ret void

16:                                               ; preds = %1, %21
  %17 = phi i32 [ %22, %21 ], [ 2, %1 ]
  %18 = lshr exact i32 %17, 1
  %19 = and i32 %17, %2
  %20 = icmp ne i32 %19, 0
  br label %24

21:                                               ; preds = %24
  %22 = shl nsw i32 %17, 1
  %23 = icmp sgt i32 %22, %4
  br i1 %23, label %14, label %16, !llvm.loop !24

24:                                               ; preds = %16, %24
  %25 = phi i32 [ %18, %16 ], [ %38, %24 ]
  tail call void @llvm.nvvm.barrier0()
  %26 = load i32, i32* %12, align 4, !tbaa !23
  %27 = xor i32 %25, %2
  %28 = sext i32 %27 to i64
  %29 = getelementptr inbounds [0 x i32], [0 x i32] addrspace(3)* @held, i64 0, i64 %28
  %30 = addrspacecast i32 addrspace(3)* %29 to i32*
  %31 = load i32, i32* %30, align 4, !tbaa !23
  tail call void @llvm.nvvm.barrier0()
  %32 = and i32 %25, %2
  %33 = icmp eq i32 %32, 0
  %34 = xor i1 %20, %33
  %35 = icmp sge i32 %26, %31
  %36 = xor i1 %34, %35
  %37 = select i1 %36, i32 %26, i32 %31
  store i32 %37, i32* %12, align 4, !tbaa !23
  %38 = sdiv i32 %25, 2
  %39 = add i32 %25, 1
  %40 = icmp ult i32 %39, 3
  br i1 %40, label %21, label %24, !llvm.loop !25
}

; Function Attrs: convergent mustprogress norecurse nounwind
define dso_local void @compact(i32 noundef %0, i32* nocapture noundef readonly %1, i32* nocapture noundef writeonly %2, i32* nocapture noundef %3) local_unnamed_addr #0 {
  %5 = tail call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %6 = tail call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %7 = mul nsw i32 %5, %6
  %8 = tail call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %9 = add nsw i32 %7, %8
  %10 = srem i32 %8, 32
  %11 = icmp slt i32 %9, %0
  br i1 %11, label %12, label %17

12:                                               ; preds = %4
  %13 = sext i32 %9 to i64
  %14 = getelementptr inbounds i32, i32* %1, i64 %13
  %15 = load i32, i32* %14, align 4, !tbaa !23
  %16 = icmp sgt i32 %15, 0
  br label %17

17:                                               ; preds = %12, %4
  %18 = phi i1 [ false, %4 ], [ %16, %12 ]
  %19 = tail call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 %18)
  %20 = icmp eq i32 %10, 0
  br i1 %20, label %21, label %24

21:                                               ; preds = %17
  %22 = tail call i32 @llvm.ctpop.i32(i32 %19), !range !26
  %23 = atomicrmw add i32* %3, i32 %22 seq_cst, align 4
  br label %24

24:                                               ; preds = %21, %17
  %25 = phi i32 [ %23, %21 ], [ 0, %17 ]
  %26 = tail call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 -1, i32 %25, i32 0, i32 31)
  br i1 %18, label %27, label %38

27:                                               ; preds = %24
  %28 = sext i32 %9 to i64
  %29 = getelementptr inbounds i32, i32* %1, i64 %28
  %30 = load i32, i32* %29, align 4, !tbaa !23
  %31 = shl nsw i32 -1, %10
  %32 = xor i32 %31, -1
  %33 = and i32 %19, %32
  %34 = tail call i32 @llvm.ctpop.i32(i32 %33), !range !26
  %35 = add nsw i32 %26, %34
  %36 = sext i32 %35 to i64
  %37 = getelementptr inbounds i32, i32* %2, i64 %36
  store i32 %30, i32* %37, align 4, !tbaa !23
  br label %38

38:                                               ; preds = %27, %24
  ret void
}

; Function Attrs: convergent inaccessiblememonly nounwind
declare i32 @llvm.nvvm.vote.ballot.sync(i32, i1) #4

; Function Attrs: mustprogress nofree nosync nounwind readnone speculatable willreturn
declare i32 @llvm.ctpop.i32(i32) #5

; Function Attrs: convergent inaccessiblememonly nounwind
declare i32 @llvm.nvvm.shfl.sync.idx.i32(i32, i32, i32, i32) #4

; Function Attrs: mustprogress nofree norecurse nosync nounwind
define dso_local void @smooth(i32 noundef %0, float* nocapture noundef readonly %1, float* nocapture noundef writeonly %2) local_unnamed_addr #6 {
  %4 = tail call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %5 = tail call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %6 = mul nsw i32 %4, %5
  %7 = tail call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %8 = add nsw i32 %6, %7
  %9 = tail call i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
  %10 = tail call i32 @llvm.nvvm.read.ptx.sreg.ntid.y()
  %11 = mul nsw i32 %9, %10
  %12 = tail call i32 @llvm.nvvm.read.ptx.sreg.tid.y()
  %13 = add nsw i32 %11, %12
  %14 = tail call i32 @llvm.nvvm.read.ptx.sreg.ctaid.z()
  %15 = tail call i32 @llvm.nvvm.read.ptx.sreg.ntid.z()
  %16 = mul nsw i32 %14, %15
  %17 = tail call i32 @llvm.nvvm.read.ptx.sreg.tid.z()
  %18 = add nsw i32 %16, %17
  %19 = icmp slt i32 %8, %0
  %20 = icmp slt i32 %13, %0
  %21 = select i1 %19, i1 %20, i1 false
  %22 = add nsw i32 %0, -2
  %23 = icmp slt i32 %18, %22
  %24 = select i1 %21, i1 %23, i1 false
  br i1 %24, label %25, label %56

25:                                               ; preds = %3
  %26 = mul nsw i32 %18, %0
  %27 = add nsw i32 %26, %13
  %28 = mul nsw i32 %27, %0
  %29 = add nsw i32 %28, %8
  %30 = sext i32 %29 to i64
  %31 = getelementptr inbounds float, float* %1, i64 %30
  %32 = load float, float* %31, align 4, !tbaa !18
  %33 = fmul contract float %32, 2.500000e-01
  %34 = fadd contract float %33, 0.000000e+00
  %35 = add nsw i32 %18, 1
  %36 = mul nsw i32 %35, %0
  %37 = add nsw i32 %36, %13
  %38 = mul nsw i32 %37, %0
  %39 = add nsw i32 %38, %8
  %40 = sext i32 %39 to i64
  %41 = getelementptr inbounds float, float* %1, i64 %40
  %42 = load float, float* %41, align 4, !tbaa !18
  %43 = fmul contract float %42, 5.000000e-01
  %44 = fadd contract float %34, %43
  %45 = add nsw i32 %18, 2
  %46 = mul nsw i32 %45, %0
  %47 = add nsw i32 %46, %13
  %48 = mul nsw i32 %47, %0
  %49 = add nsw i32 %48, %8
  %50 = sext i32 %49 to i64
  %51 = getelementptr inbounds float, float* %1, i64 %50
  %52 = load float, float* %51, align 4, !tbaa !18
  %53 = fmul contract float %52, 2.500000e-01
  %54 = fadd contract float %44, %53
  %55 = getelementptr inbounds float, float* %2, i64 %30
  store float %54, float* %55, align 4, !tbaa !18
  br label %56

56:                                               ; preds = %3, %25
  ret void
}

; Function Attrs: nofree nosync nounwind readnone speculatable
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.z() #1

; Function Attrs: nofree nosync nounwind readnone speculatable
declare i32 @llvm.nvvm.read.ptx.sreg.ntid.z() #1

; Function Attrs: nofree nosync nounwind readnone speculatable
declare i32 @llvm.nvvm.read.ptx.sreg.tid.z() #1

; Function Attrs: convergent inaccessiblememonly nounwind
declare float @llvm.nvvm.shfl.sync.bfly.f32(i32, float, i32, i32) #4

attributes #0 = { convergent mustprogress norecurse nounwind "frame-pointer"="all" "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="sm_75" "target-features"="+ptx64,+sm_75" }
attributes #1 = { nofree nosync nounwind readnone speculatable }
attributes #2 = { convergent nounwind "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="sm_75" "target-features"="+ptx64,+sm_75" }
attributes #3 = { convergent nounwind }
attributes #4 = { convergent inaccessiblememonly nounwind }
attributes #5 = { mustprogress nofree nosync nounwind readnone speculatable willreturn }
attributes #6 = { mustprogress nofree norecurse nosync nounwind "frame-pointer"="all" "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="sm_75" "target-features"="+ptx64,+sm_75" }
attributes #7 = { nounwind }

!nvvm.annotations = !{!0, !1, !2, !3, !4, !5}
!llvm.module.flags = !{!6, !7, !8}
!llvm.ident = !{!9}

!0 = !{void (i32, %struct.Line*, double*, double*)* @wave, !"kernel", i32 1}
!1 = !{void (i32, i32, float*, float*)* @transpose, !"kernel", i32 1}
!2 = !{void (i32, float*, float*)* @softmax, !"kernel", i32 1}
!3 = !{void (i32*)* @bitonic, !"kernel", i32 1}
!4 = !{void (i32, i32*, i32*, i32*)* @compact, !"kernel", i32 1}
!5 = !{void (i32, float*, float*)* @smooth, !"kernel", i32 1}
!6 = !{i32 1, !"wchar_size", i32 4}
!7 = !{i32 4, !"nvvm-reflect-ftz", i32 0}
!8 = !{i32 7, !"frame-pointer", i32 2}
!9 = !{!"Debian clang version 14.0.6"}
!10 = !{!11, !12, i64 0}
!11 = !{!"_ZTS4Line", !12, i64 0, !15, i64 8}
!12 = !{!"double", !13, i64 0}
!13 = !{!"omnipotent char", !14, i64 0}
!14 = !{!"Simple C++ TBAA"}
!15 = !{!"int", !13, i64 0}
!16 = !{!12, !12, i64 0}
!17 = !{!11, !15, i64 8}
!18 = !{!19, !19, i64 0}
!19 = !{!"float", !13, i64 0}
!20 = distinct !{!20, !21}
!21 = !{!"llvm.loop.mustprogress"}
!22 = distinct !{!22, !21}
!23 = !{!15, !15, i64 0}
!24 = distinct !{!24, !21}
!25 = distinct !{!25, !21}
!26 = !{i32 0, i32 33}
